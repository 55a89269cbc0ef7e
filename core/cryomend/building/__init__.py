"""New conformations: proposing them, searching among them, and building what is missing."""
