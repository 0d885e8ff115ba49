"""The whole MIP of a factored team, as `export` writes it."""

from instances.models.factored import FactoredModel
from planner.core.answer import Memory
from planner.factored.marginals import add_marginals
from planner.factored.tables import ValueTables
from planner.programs.program import Program, ProgramBuilder, require_program_size


def factored_program(model: FactoredModel, memory: Memory = 0) -> Program:
    """Its optimum is the team's. Its size is linear in the team, for a fixed horizon and number of parents."""
    tables, builder = ValueTables(model, memory), ProgramBuilder()
    total = tables.local_sum()
    require_program_size(2 * total.entries)
    marginals = add_marginals(builder, total, tables.labels())
    return builder.build(lambda values: tables.graphs(marginals.assignment(values)))
