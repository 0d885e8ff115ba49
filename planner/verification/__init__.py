"""Checks the theory against exact optima."""
