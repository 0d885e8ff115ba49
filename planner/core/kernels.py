"""Decorators for compiled code."""

from numba import njit

import planner.core.compiling  # noqa: F401  (announces compilation)

compiled = njit(cache=True, nogil=True, error_model="numpy")

# For inner loops that allocate nothing. Without reference counting, a tuple of many arrays is
# cheap to pass and quick to compile.
hot = njit(cache=True, nogil=True, error_model="numpy", _nrt=False)

# For `hot` code that only other compiled code calls, which spares compiling a Python entry point.
inner = njit(nogil=True, error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
