"""PDB, mmCIF and stored models, in and out."""
