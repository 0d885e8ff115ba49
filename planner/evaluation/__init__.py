"""The exact evaluator."""
