"""Atomic models: arrays in memory, PDB and mmCIF on disk."""
