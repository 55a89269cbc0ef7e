"""What is open, what is selected, and how to undo. Nothing here knows a widget."""
