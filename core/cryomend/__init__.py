"""Refine protein models into cryo-EM maps."""
