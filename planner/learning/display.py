"""A run's results in words."""

from planner.core.answer import policy_class
from planner.learning.run import Run


def run_text(run: Run) -> str:
    rows = [
        ("algorithm", f"{run.settings.algorithm}, engine {run.settings.engine}, {run.seconds:.3g} s"),
        ("episodes", f"{run.episodes:,} in {len(run.rounds):,} rounds{_resumption(run)}"),
        ("goal", _goal(run)),
        ("regret", _regret(run)),
        ("mean return", _number(run.mean_return)),
        ("optimum", _optimum(run)),
        ("final policy", _number(run.policy_value)),
        ("Nash gap", _number(run.nash_gap)),
        ("covered", _coverage(run)),
        ("tables", None if run.per_step is None else "fitted for each step" if run.per_step else "shared by all steps"),
        ("cone solves", _cones(run)),
    ]
    return "\n".join([*(f"{name:<13} {text}" for name, text in rows if text), *run.notes])


def _number(value: float | None) -> str | None:
    return None if value is None else f"{value:.8g}"


def _resumption(run: Run) -> str:
    return f", resumed after {run.resumed_at:,}" if run.resumed_at else ""


def _goal(run: Run) -> str | None:
    if run.goal_reached is None:
        return None
    if run.goal_reached:
        return f"reached: no agent was found to gain more than epsilon = {run.settings.epsilon:g}"
    return "not reached: the episodes ran out first; raise --episodes or --epsilon"


def _regret(run: Run) -> str | None:
    if run.regret is None:
        return None
    if not run.random_regret or run.random_regret < 1e-9 * run.episodes:
        return f"{run.regret:.6g}"
    return f"{run.regret:.6g}, which is {run.regret / run.random_regret:.3g} of the uniformly random policy's"


def _optimum(run: Run) -> str | None:
    if run.optimal_value is None:
        return None
    memory = run.settings.memory
    restricted = memory != "full" and memory < run.policy.horizon - 1
    hint = " (solve --memory full lifts the restriction)" * restricted
    return f"{run.optimal_value:.8g} among {policy_class(memory)}{hint}"


def _coverage(run: Run) -> str | None:
    if run.covered is None:
        return None
    missed = sum(each.covered is False for each in run.rounds)
    return f"no: the truth was outside a confidence set in {missed} rounds" if missed else "yes, in every round"


def _cones(run: Run) -> str | None:
    cones = run.cones
    return f"{cones.solved:,} ({cones.retried} retried, {cones.failed} skipped)" if cones.solved else None
