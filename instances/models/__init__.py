"""The validated model types."""
