"""For work that has no partial result: it leaves by an exception when its `Control` stops."""

from planner.core.control import Control


class StoppedError(Exception):
    """A limit or Ctrl-C ended the work."""


def require_running(control: Control | None) -> None:
    if control and control.stopped:
        raise StoppedError
