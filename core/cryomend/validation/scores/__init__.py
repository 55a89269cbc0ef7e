"""Measures of fit and geometry."""
