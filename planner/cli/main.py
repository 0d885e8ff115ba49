"""The `decplan` command."""

import importlib
import os
import sys
from collections.abc import Sequence

import click

from instances.errors import InputError

# Each command is the `command` of the module with its name in `planner.cli.commands`.
COMMANDS = (
    "solve",
    "evaluate",
    "export",
    "info",
    "list",
    "convert",
    "simulate",
    "fit",
    "learn",
    "verify",
    "sweep",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command:
        from instances.errors import unknown_name

        if name not in COMMANDS:
            raise unknown_name("command", name, COMMANDS)
        return importlib.import_module(f"planner.cli.commands.{name}").command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="decplan")
def decplan() -> None:
    """Plan and learn for teams of agents who each see only part of the world.

    MODEL is a file (.dpomdp, .pomdp or .json, gzipped or not) or a built-in from `decplan list`.
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code: 2 for bad input, with a one-line cause."""
    # The matrices here are small, and idle BLAS threads only slow start-up and parallel sweeps.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        return decplan.main(arguments, prog_name="decplan", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except click.ClickException as error:
        cause = error.format_message()
    except InputError as error:
        cause = str(error)
    except MemoryError:
        cause = "out of memory; reduce the horizon, the memory or the model"
    except click.Abort:
        return 130
    print("decplan: " + " ".join(cause.split()), file=sys.stderr)
    return 2
