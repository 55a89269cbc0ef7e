"""The sum of the terms, and the search for its nearest minimum."""
