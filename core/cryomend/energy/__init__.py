"""The energy that refinement lowers, and the fit of B factors."""
