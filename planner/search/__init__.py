"""Compiled branch-and-bound searches."""
