"""Exact planning for factored teams: value tables over light cones, maximised by elimination or a MIP."""
