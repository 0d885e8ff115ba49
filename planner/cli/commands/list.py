"""`decplan list`."""

from typing import Any

import click

from instances.domains.registry import BUILT_INS, BuiltIn, built_in_named
from planner.cli import options


@click.command("list")
@click.argument("name", required=False)
@options.json_option
def command(name: str | None, as_json: bool) -> None:
    """List the built-in models, or the parameters of one."""
    chosen = [built_in_named(name.partition(":")[0])] if name else [*BUILT_INS.values()]
    record = {"models": [_record(built_in) for built_in in chosen]}
    options.emit(as_json, record, lambda: _parameter_table(chosen[0]) if name else _model_table())


def _record(built_in: BuiltIn) -> dict[str, Any]:
    fields = {key: getattr(built_in, key) for key in ("name", "kind", "horizon", "summary")}
    return {**fields, "parameters": built_in.values({})}


def _model_table() -> str:
    from tabulate import tabulate

    rows = [(built_in.name, built_in.kind, built_in.horizon, built_in.summary) for built_in in BUILT_INS.values()]
    hint = "`decplan list NAME` shows a model's parameters. Set them as in chain:agents=10,seed=1"
    return tabulate(rows, ("name", "kind", "horizon", "what it is")) + "\n\n" + hint


def _parameter_table(built_in: BuiltIn) -> str:
    from tabulate import tabulate

    rows = [(p.name, "" if p.default is None else str(p.default).lower(), p.meaning) for p in built_in.parameters]
    heading = f"{built_in.name} ({built_in.kind}, horizon {built_in.horizon}): {built_in.summary}"
    return heading + "\n\n" + tabulate(rows, ("parameter", "default", "meaning"), disable_numparse=True)
