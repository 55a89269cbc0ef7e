"""FASTA, alignment, and matching chains to sequences."""
