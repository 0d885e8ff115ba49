"""What is memory worth to two agents who listen for a tiger?"""

import instances
import planner

model = instances.load("dectiger", horizon=4)
for memory in (0, 1, "full"):
    plan = planner.solve(model, memory=memory)
    print(f"{plan.value:9.4f}  {plan.status} among {plan.policy_class}")
print(plan.policy)
