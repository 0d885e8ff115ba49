"""`planner.formulate`: a model's program, to export or to extend with constraints of one's own."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

from instances.errors import InputError, unknown_name
from instances.files import FilePath
from instances.models.base import Model
from instances.models.factored import FactoredModel
from planner.core.answer import Memory, checked_memory
from planner.core.process import Process
from planner.formulations.memoryless import memoryless_program
from planner.formulations.sequences import sequence_program
from planner.formulations.textbook import textbook_program
from planner.policies.policy import Policy
from planner.programs.program import Program
from planner.programs.writers import write_program
from planner.reductions.views import process_of
from planner.reductions.windows import window_reduction
from planner.solving.vocabulary import vocabulary_of, with_windows_spelled

_RULE_FORMS: Mapping[str, Callable[[Process], Program]] = {
    "strong": memoryless_program,
    "lifted": partial(memoryless_program, lifting="lifted"),
    "summed": partial(memoryless_program, lifting="summed"),
    "textbook": textbook_program,
}
FORMULATIONS = (*_RULE_FORMS, "sequence", "marginal")


def formulate(model: Model, memory: Memory = 0, formulation: str | None = None, relax: bool = False) -> "Formulation":
    """The program whose optimum is that of the policies with this `memory`; `relax` makes it linear.

    `formulation` is one of `FORMULATIONS`. By default it is "marginal" for a factored model,
    "sequence" for whole histories, and otherwise "strong". Every policy of the class is feasible.
    """
    memory = checked_memory(memory)
    window = model.horizon - 1 if memory == "full" else min(memory, model.horizon - 1)
    whole = memory != 0 and window == model.horizon - 1
    default = "marginal" if isinstance(model, FactoredModel) else "sequence" if whole else "strong"
    name = default if formulation is None else formulation.strip().casefold()
    if window and name in _RULE_FORMS:
        program = _window_program(model, window, name)
    else:
        program = dataclasses.replace(_program(model, window, name), vocabulary=vocabulary_of(model))
    return Formulation(model, memory, name, program.relaxed() if relax else program)


def _window_program(model: Model, window: int, name: str) -> Program:
    reduction = window_reduction(process_of(model), window)
    program = with_windows_spelled(_RULE_FORMS[name](reduction.process), model, reduction.views)
    return dataclasses.replace(program, decode=lambda values: reduction.invert(program.graphs(values)))


def _program(model: Model, window: int, name: str) -> Program:
    if name in _RULE_FORMS:
        return _RULE_FORMS[name](process_of(model))
    if name == "sequence":
        if window < model.horizon - 1:
            raise InputError("the sequence form is over whole histories; add --memory full")
        return sequence_program(process_of(model))
    if name != "marginal":
        raise unknown_name("formulation", name, FORMULATIONS)
    if not isinstance(model, FactoredModel):
        raise InputError(f"the marginal form is for factored models, and {model.name} is not one")
    from planner.factored.program import factored_program

    return factored_program(model, window)


@dataclasses.dataclass(eq=False)
class Formulation:
    """`problem` is the PuLP problem, which maximises the expected total reward. Steps count from 1.

    Agents, states, observations and actions are given by name or by position.
    """

    model: Model
    memory: Memory
    name: str
    program: Program

    def write(self, path: FilePath) -> None:
        """As .lp or .mps, without any constraints that were added to `problem`."""
        write_program(self.program, path)

    @cached_property
    def problem(self) -> Any:
        return self._pulp[0]

    @cached_property
    def variables(self) -> dict[str, Any]:
        """PuLP's variables, by their names in the exported file."""
        return {variable.name: variable for variable in self._pulp[1]}

    def act(self, agent: str | int, step: int, action: str | int, observation: str | int | None = None) -> Any:
        """The binary that says: at `step`, a memoryless `agent` answers `observation` with `action`."""
        if self.name not in _RULE_FORMS or "observation0" not in self.program.vocabulary:
            raise InputError(f"act() needs memory 0 and one of the forms {', '.join(_RULE_FORMS)}; see `variables`")
        m = self._position("agent", agent)
        blank = step == 1 and not self.model.observes_first
        if blank != (observation is None):
            raise InputError("nothing is observed before step 1" if blank else "name the observation")
        seen = 0 if observation is None else self._position(f"observation{m}", observation)
        keys = {"agent": m, f"observation{m}": seen, f"action{m}": self._position(f"action{m}", action)}
        return self._selected("act", step, keys)[0]

    def probability(
        self, step: int, state: str | int | None = None, actions: Mapping[str | int, str | int] | None = None
    ) -> Any:
        """A linear expression for the chance that, at `step`, the team is in `state` and agents play `actions`."""
        import pulp

        if self.name == "marginal":
            raise InputError("the marginal form has no probabilities; use formulation='strong' on a small team")
        if state is not None and "state" not in self.program.vocabulary:
            raise InputError("states have names only in a Dec-POMDP without windows; give actions alone")
        keys = {} if state is None else {"state": self._position("state", state)}
        for agent, action in (actions or {}).items():
            kind = f"action{self._position('agent', agent)}"
            keys[kind] = self._position(kind, action)
        # An event that cannot happen still needs an expression that PuLP can constrain.
        return pulp.lpSum(self._selected("visit", step, keys) or [0 * self._pulp[1][0]])

    def solve(self, solver: str = "HiGHS") -> Policy:
        """The optimal policy under the constraints in `problem`. Unlike PuLP's defaults, it allows no gap."""
        from planner.programs.pulp_bridge import run_solver, solver_name

        if not run_solver(self.problem, solver_name(solver)):
            raise InputError(f"{solver} stopped before it proved an optimum")
        return self.policy()

    def policy(self) -> Policy:
        """The policy in the solved `problem`. A relaxation is rounded, which may break added constraints."""
        from planner.programs.pulp_bridge import solution_values

        values = solution_values(self.problem, self._pulp[1])
        if values is None:
            raise InputError("the problem holds no feasible point: it is unsolved, or no policy meets its constraints")
        return Policy.of(self.model, self.program.graphs(values))

    @cached_property
    def _pulp(self) -> tuple[Any, list[Any]]:
        from planner.programs.pulp_bridge import pulp_problem

        return pulp_problem(self.program)

    def _selected(self, block: str, step: int, keys: Mapping[str, int]) -> list[Any]:
        if not 1 <= step <= self.model.horizon:
            raise InputError(f"steps run from 1 to {self.model.horizon}, not {step}")
        return [self._pulp[1][column] for column in self.program.columns(block, {"step": step - 1, **keys})]

    def _position(self, kind: str, given: str | int) -> int:
        names = self.program.vocabulary[kind]
        if given in names:
            return names.index(given)
        if isinstance(given, str) or not 0 <= given < len(names):
            raise unknown_name(kind.rstrip("0123456789"), str(given), names)
        return given
