"""What is known of proteins in general: fragments, rotamers, Ramachandran densities, monomers."""
