"""Decorators for compiled code."""

from collections.abc import Callable
from typing import Any

from numba import njit

import planner.core.compiling  # noqa: F401  (announces compilation)


def _decorator(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compiled code mixes integer types freely, so numba checks its calls and mypy does not."""
    return njit(nogil=True, error_model="numpy", **options)


compiled = _decorator(cache=True)

# For inner loops that allocate nothing. Without reference counting, a tuple of many arrays is
# cheap to pass and quick to compile.
hot = _decorator(cache=True, _nrt=False)

# For `hot` code that only other compiled code calls, which spares compiling a Python entry point.
inner = _decorator(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
