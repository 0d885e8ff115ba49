"""Policies as one layered graph per agent."""
