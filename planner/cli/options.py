"""Options and output that the commands share."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import click

import instances

Command = TypeVar("Command", bound=Callable[..., Any])


class MemoryType(click.ParamType):
    name = "N|full"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int | str:
        text = str(value).strip().lower()
        if text != "full" and not text.isdecimal():
            self.fail(f"expected a number of steps or 'full', not {value!r}", param, ctx)
        return text if text == "full" else int(text)


def _writable(_: click.Context, __: click.Parameter, path: str | None) -> str | None:
    from instances.files import require_writable

    if path is not None:
        require_writable(path)
    return path


def output_option(*names: str, help: str, required: bool = False) -> Callable[[Command], Command]:
    """A file to write, checked before the command starts its work."""
    names = names or ("--output", "-o")
    return click.option(*names, metavar="FILE", required=required, callback=_writable, help=help)


def picture_option(name: str, help: str) -> Callable[[Command], Command]:
    """A picture to draw, checked likewise."""

    def drawable(context: click.Context, parameter: click.Parameter, path: str | None) -> str | None:
        if path is not None:
            from instances.figures import require_picture_name

            require_picture_name(path)
        return _writable(context, parameter, path)

    return click.option(name, metavar="FILE", callback=drawable, help=help)


model_argument = click.argument("source", metavar="MODEL")
horizon_option = click.option("--horizon", "-H", type=int, help="Number of steps.  [default: the model's]")
discount_option = click.option("--discount", type=float, help="Discount per step.  [default: the model's]")
memory_option = click.option(
    "--memory", type=MemoryType(), default="0", show_default=True, help="Past steps that an agent remembers."
)
seed_option = click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Random seed.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def heading(model: instances.Model) -> str:
    return f"{model.name}: horizon {model.horizon}, discount {model.discount:g}"


def emit(as_json: bool, record: Mapping[str, Any], text: Callable[[], str]) -> None:
    """Print a result. JSON has no infinity, so numbers that are not finite become null."""
    click.echo(json.dumps(_finite(record), allow_nan=False) if as_json else text())


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
