"""Seeded, batched environments: what a learner may touch of a model."""
