"""The energy that refinement lowers: one term a file, each a value and a gradient."""
