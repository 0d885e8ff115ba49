"""What every engine shares: the planning view, limits and results."""
