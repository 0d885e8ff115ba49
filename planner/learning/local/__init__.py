"""Learners of Nash equilibria: coordinate ascent over best responses that are learned by optimistic MLE."""
