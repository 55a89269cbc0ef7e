"""Rigid placement of whole models, chains and domains."""
