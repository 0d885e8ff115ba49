"""Optimistic selection: a local search for the best pair of a policy and models in the confidence sets."""
