"""Episode logs as CSV: one row for each episode, step and agent."""
