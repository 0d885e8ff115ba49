"""Fitting a whole model to episodes."""
