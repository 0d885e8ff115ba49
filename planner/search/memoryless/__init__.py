"""Exact search over deterministic memoryless policies."""
