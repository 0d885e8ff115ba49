"""The public models beside the checkout. Tests that need them skip when they are absent."""

import csv
from pathlib import Path

import pytest

MODELS = Path(__file__).resolve().parents[3] / "shared" / "models"
needs_shared = pytest.mark.skipif(not MODELS.is_dir(), reason="../shared/models is absent")


def reference_rows(name):
    if not MODELS.is_dir():
        return []
    with (MODELS / name).open(newline="") as stream:
        return list(csv.DictReader(stream))


def close_to(value):
    """Within 1e-6 times the larger of 1 and the value."""
    return pytest.approx(float(value), rel=1e-6, abs=1e-6)
