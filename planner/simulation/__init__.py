"""Playing policies in environments."""
