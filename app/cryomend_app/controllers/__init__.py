"""What acts on the document for the user. None owns a widget."""
