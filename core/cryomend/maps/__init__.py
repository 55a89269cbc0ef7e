"""Density maps, and their comparison with a model."""
