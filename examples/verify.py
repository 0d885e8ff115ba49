"""Hold three of the paper's claims, and then a bound of your own, against a model's exact values."""

import instances
import planner

model = instances.load("chain", agents=2, horizon=3)
print(planner.verify(model, claims=["revealing", "value-decomposition", "observable-operators"], workers=0))

# Does the optimistic learner's regret grow no faster than n sqrt(T)?
mine = planner.verify(model, bound=lambda sizes: sizes.n * sizes.T**0.5, runs=4, episodes=20_000, workers=0)
print(mine)
mine.write_report("my-bound")
