"""Knowledge tables and the bundled example."""
