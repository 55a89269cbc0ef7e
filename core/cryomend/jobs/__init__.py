"""Whole jobs, as users ask for them."""
