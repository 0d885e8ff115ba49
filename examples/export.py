"""Write the MIP for another solver, then add a constraint of your own and solve it here."""

import instances
import planner

model = instances.load("dectiger", horizon=4)
form = planner.formulate(model)
form.write("dectiger.lp")

# No agent may meet the tiger on the left with more than a 1% chance at any step.
for agent in model.agents:
    for step in range(1, model.horizon + 1):
        form.problem.addConstraint(form.probability(step, "tiger-left", {agent.name: "open-left"}) <= 0.01)
careful = form.solve()
print(f"unconstrained {planner.solve(model).value:.4f}, careful {planner.evaluate(model, careful):.4f}")
