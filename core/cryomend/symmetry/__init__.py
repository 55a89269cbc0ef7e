"""Point-group and helical symmetry."""
