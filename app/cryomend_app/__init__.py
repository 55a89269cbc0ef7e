"""The cryomend window."""
