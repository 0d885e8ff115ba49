"""The global learner for factored teams, and its baselines."""
