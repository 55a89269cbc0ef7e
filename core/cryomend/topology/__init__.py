"""Which atoms refinement moves, and the covalent geometry that holds them."""
