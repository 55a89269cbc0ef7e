"""A validation as text, tables and a web page."""
