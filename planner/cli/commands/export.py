"""`decplan export`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

import instances
import planner
from planner.cli import options

if TYPE_CHECKING:
    from planner.core.answer import Memory


@click.command("export")
@options.model_argument
@options.output_option(help="An .lp or .mps file, with .gz to pack it.", required=True)
@options.horizon_option
@options.discount_option
@options.memory_option
@click.option(
    "--formulation",
    metavar="NAME",
    help="strong, lifted, summed, textbook, sequence or marginal.  "
    "[default: marginal if factored, sequence for --memory full, else strong]",
)
@click.option("--relax", is_flag=True, help="Write the linear relaxation, whose optimum is an upper bound.")
@options.json_option
def command(
    source: str,
    output: str,
    horizon: int | None,
    discount: float | None,
    memory: Memory,
    formulation: str | None,
    relax: bool,
    as_json: bool,
) -> None:
    """Write the mixed-integer program for another solver."""
    from planner.core.answer import policy_class
    from planner.programs.writers import file_format

    negated = file_format(output) == "mps"
    model = instances.load(source, horizon=horizon, discount=discount)
    written = planner.formulate(model, memory, formulation, relax)
    written.write(output)
    matrix, binaries = written.program.matrix, int(written.program.binary.sum())
    record = {
        "output": output,
        "formulation": written.name,
        "memory": memory,
        "relaxed": relax,
        "negated": negated,
        "variables": matrix.shape[1],
        "binaries": binaries,
        "rows": matrix.shape[0],
        "nonzeros": matrix.nnz,
    }
    meaning = "an upper bound on the best value" if relax else "the best value"
    lines = [
        options.heading(model),
        f"wrote {output}: the {written.name} form, with {matrix.shape[1]:,} variables ({binaries:,} binary), "
        f"{matrix.shape[0]:,} rows and {matrix.nnz:,} nonzeros",
        f"its {'minimum is minus' if negated else 'maximum is'} {meaning} among {policy_class(memory)}"
        + " (--memory full lifts the restriction)" * (memory != "full" and memory < model.horizon - 1),
    ]
    options.emit(as_json, record, lambda: "\n".join(lines))
