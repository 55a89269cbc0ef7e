"""Every change to what a model holds, as pure functions from Model to Model."""
