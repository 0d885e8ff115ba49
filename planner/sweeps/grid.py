"""Reads a sweep's description, and expands it into runs that are all known to be well-formed."""

import dataclasses
import itertools
import math
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pydantic

from instances.errors import InputError, naming, unknown_name
from instances.files import FilePath, read_text
from instances.formats.records import VERSION, format_of
from instances.limits import require_within
from instances.models.base import Model
from instances.wording import clipped
from planner.core.answer import checked_memory
from planner.core.control import Control
from planner.learning.learn import settings_for
from planner.learning.registry import ALGORITHMS
from planner.learning.settings import Settings
from planner.solving.engines import checked_engine

FORMAT = "decplan-sweep"
MAX_RUNS = 100_000
SOLVE = "solve"

_MODEL_SETTINGS = {"horizon": int, "discount": float}
_SOLVE_SETTINGS = {"memory": int | str, "engine": str, "solver": str, "time_limit": float, "memory_limit": float}
_LEARN_SETTINGS = {field.name: field.type for field in dataclasses.fields(Settings) if field.name != "algorithm"}
_TYPES: dict[str, Any] = {
    "algorithm": str,
    **_MODEL_SETTINGS,
    **_LEARN_SETTINGS,
    **_SOLVE_SETTINGS,
    "threshold": str | float,
}
_KEYS = ("models", "algorithms", "seeds", "settings", "parameters", "grid", "model", *_TYPES)
_PLURALS = {"models": "model", "algorithms": "algorithm", "seeds": "seed", "horizons": "horizon"}


@dataclass(frozen=True, eq=False)
class Point:
    """One run. `loading` goes to `instances.load`, and `options` to `planner.solve` or `planner.learn`."""

    source: str | Model
    loading: dict[str, Any]
    algorithm: str
    options: dict[str, Any]


@dataclass(frozen=True)
class _Grid:
    """Lists of values: of the models, algorithms and settings, and of built-in models' parameters."""

    axes: dict[str, list[Any]]
    parameters: dict[str, list[Any]]


def read_description(path: FilePath) -> dict[str, Any]:
    text = re.sub("\r\n?", "\n", read_text(path))
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}{_hint(text, str(error))}") from error


def _hint(text: str, cause: str) -> str:
    """The line at fault, and the usual reasons why."""
    found = re.search(r"at line (\d+)", cause)
    line = text.split("\n")[int(found[1]) - 1].strip() if found else ""
    advice = "; write paths with / or in single quotes" * ("\\" in line)
    advice += "; use plain quotes and spaces" * (not line.isascii())
    return f" in {clipped(line, 60)!r}{advice}" if line else ""


def points_of(description: Mapping[str, Any]) -> list[Point]:
    """Every combination, in the order of models, algorithms, settings and seeds."""
    top = _tidy_keys(description)
    format_of({"format": top.pop("format", FORMAT), "version": top.pop("version", VERSION)}, [FORMAT])
    parts = _listed("grid", top.pop("grid", {}))
    shared, grids = _grid(top), []
    for part in map(_grid, parts):
        grids.append(_Grid(shared.axes | part.axes, shared.parameters | part.parameters))
    _require_complete(grids)
    runs = sum(math.prod(map(len, [*grid.axes.values(), *grid.parameters.values()])) for grid in grids)
    require_within("runs in the sweep", runs, MAX_RUNS)
    return [point for grid in grids for point in _points(grid)]


def _tidy_keys(table: Any) -> dict[str, Any]:
    if not isinstance(table, Mapping):
        raise InputError(f"expected a table of keys and values, not {clipped(repr(table), 40)}")
    tidy: dict[str, Any] = {}
    for key, value in table.items():
        _put(tidy, str(key).strip().casefold().replace("-", "_"), value)
    return tidy


def _put(table: dict[str, Any], key: str, value: Any) -> None:
    if key in table:
        raise InputError(f"{key} is given twice")
    table[key] = value


def _listed(key: str, value: Any) -> list[Any]:
    if isinstance(value, range):
        require_within(f"values of {key}", len(value[: MAX_RUNS + 1]), MAX_RUNS)
    values = list(value) if isinstance(value, list | tuple | range) else [value]
    if not values:
        raise InputError(f"the list of {key} is empty")
    return values


def _grid(table: Any) -> _Grid:
    """Settings may stand in the table itself or under `settings`, as TOML puts any key below that header there."""
    entries = _tidy_keys(table)
    parameters = {key: _listed(key, value) for key, value in _tidy_keys(entries.pop("parameters", {})).items()}
    for key in parameters.keys() & {"source", "seeds", "models", "algorithms", *_MODEL_SETTINGS}:
        raise InputError(f"{key} is not a model's parameter; move it above [parameters]")
    settings = _tidy_keys(entries.pop("settings", {}))
    axes: dict[str, list[Any]] = {}
    for key, value in [*entries.items(), *settings.items()]:
        name = _PLURALS.get(key, key)
        if name != "model" and name not in _TYPES:
            raise unknown_name("key", key, _KEYS) if key not in _KEYS else InputError(f"{key} cannot be nested here")
        if key == "seeds" and not isinstance(value, list | tuple | range):
            value = range(_converted("seed", [value])[0])
        _put(axes, name, _converted(name, _listed(key, value)))
    return _Grid(axes, parameters)


def _converted(name: str, values: list[Any]) -> list[Any]:
    if name == "model":
        return [_checked_source(value) for value in values]
    adapter, converted = pydantic.TypeAdapter(_TYPES[name]), []
    for value in values:
        try:
            if isinstance(value, bool) and _TYPES[name] is not bool:
                raise InputError(f"{name} cannot be true or false")
            converted.append(adapter.validate_python(value.strip().lower() if isinstance(value, str) else value))
        except pydantic.ValidationError as error:
            raise InputError(f"{name} = {clipped(repr(value), 40)}: {error.errors()[0]['msg'].lower()}") from error
    if name == "memory":
        return [checked_memory(int(value) if re.fullmatch("[0-9]{1,9}", str(value)) else value) for value in converted]
    return [_algorithm(value) for value in converted] if name == "algorithm" else converted


def _checked_source(value: Any) -> str | Model:
    if isinstance(value, Model):
        return value
    if not isinstance(value, str | os.PathLike) or not str(value).strip().isprintable():
        raise InputError(f"a model is a built-in's name or a path with /, not {clipped(repr(value), 40)}")
    return str(value).strip()


def _algorithm(given: str) -> str:
    name = given.replace("_", "-")
    if name != SOLVE and name not in ALGORITHMS:
        raise unknown_name("algorithm", given, [SOLVE, *ALGORITHMS])
    return name


def _settings_of(algorithm: str) -> Mapping[str, Any]:
    return _SOLVE_SETTINGS if algorithm == SOLVE else _LEARN_SETTINGS


def _require_complete(grids: list[_Grid]) -> None:
    """A setting may pass some algorithms by, but one that none takes is a mistake."""
    unused = {name for grid in grids for name in grid.axes} - {"model", "algorithm", *_MODEL_SETTINGS}
    for grid in grids:
        for name in ("model", "algorithm"):
            if name not in grid.axes:
                raise InputError(f"the key '{name}s' is missing")
        unused -= {name for algorithm in grid.axes["algorithm"] for name in _settings_of(algorithm)}
    if unused:
        advice = "; a built-in model's own seed goes under [parameters]" * (min(unused) == "seed")
        raise InputError(f"none of the algorithms takes the setting {min(unused)}{advice}")


def _combinations(axes: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))


def _points(grid: _Grid) -> Iterator[Point]:
    loadings = _combinations(grid.parameters | {name: grid.axes[name] for name in _MODEL_SETTINGS if name in grid.axes})
    runs = []
    for algorithm in grid.axes["algorithm"]:
        names = sorted(grid.axes.keys() & _settings_of(algorithm).keys(), key=lambda name: (name == "seed", name))
        for options in _combinations({name: grid.axes[name] for name in names}):
            with naming(algorithm):
                _check_options(algorithm, options)
            runs.append((algorithm, options))
    for source, loading, (algorithm, options) in itertools.product(grid.axes["model"], loadings, runs):
        yield Point(source, loading, algorithm, options)


def _check_options(algorithm: str, options: Mapping[str, Any]) -> None:
    if algorithm == SOLVE:
        checked_engine(options.get("engine", "auto"), options.get("solver"))
        Control(options.get("time_limit"), options.get("memory_limit"))
    else:
        settings_for(algorithm, **options)
