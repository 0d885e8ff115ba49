"""The learners for knapsack POMDPs."""
