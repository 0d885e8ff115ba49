"""Exact search over policies that see their whole own history."""
