"""One way in for every model: a built-in's name or a file's path."""

from typing import Any

from instances.files import FilePath
from instances.formats.storage import read_model
from instances.models.base import Model


def load(source: FilePath, horizon: int | None = None, discount: float | None = None, **parameters: Any) -> Model:
    return read_model(source).with_settings(horizon, discount)
