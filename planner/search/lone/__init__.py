"""Exact memoryless search for a lone agent with many observations, as budgets and windows give."""
