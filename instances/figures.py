"""Save a matplotlib figure atomically, with users' names kept as plain text."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from instances.errors import InputError
from instances.files import FilePath, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")


def require_picture_name(path: FilePath) -> None:
    if Path(path).suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(f"cannot draw {path}: a picture's name ends in {', '.join(PICTURE_SUFFIXES)}")


@contextlib.contextmanager
def saved_figure(path: FilePath, width: float, height: float) -> Iterator["Figure"]:
    """Yield a figure of that size in inches, and write it once the block has drawn on it."""
    require_picture_name(path)
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}):
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        with replacing(path) as draft:
            figure.savefig(draft, dpi=130, format=Path(path).suffix[1:].lower())
