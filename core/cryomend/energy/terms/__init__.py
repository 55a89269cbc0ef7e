"""One term a file, each a value and a gradient."""
