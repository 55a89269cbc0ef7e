"""Finding chains in a map, and naming their residues by the sequences."""
