"""Built-in models, written from the definitions of their domains."""
