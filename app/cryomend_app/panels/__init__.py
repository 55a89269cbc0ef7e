"""The docks and dialogs round the 3D view, one a file."""
