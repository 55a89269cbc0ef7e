"""Which residues are probably wrong, and why."""
