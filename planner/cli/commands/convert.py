"""`decplan convert`."""

import click

import instances
from planner.cli import options


@click.command("convert")
@options.model_argument
@click.argument("target", metavar="[FILE]", required=False)
@options.output_option(help="The file to write, if not given as FILE.")
@options.horizon_option
@options.discount_option
@options.json_option
def command(
    source: str, target: str | None, output: str | None, horizon: int | None, discount: float | None, as_json: bool
) -> None:
    """Write a model as .dpomdp, .pomdp or .json, gzipped if .gz follows.

    A model that the format cannot express is refused.
    """
    from instances.files import require_writable
    from instances.formats.storage import name_and_suffix

    path = target or output
    if not path or (target and output):
        raise click.UsageError("name one file to write, as in: decplan convert dectiger dectiger.dpomdp")
    name_and_suffix(path)
    require_writable(path)
    model = instances.load(source, horizon=horizon, discount=discount)
    instances.save(model, path)
    options.emit(as_json, {"model": model.name, "output": path}, lambda: f"wrote {path}")
