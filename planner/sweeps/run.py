"""`planner.sweep`: a grid of models, algorithms, settings and seeds, as one tidy table."""

import dataclasses
import importlib.metadata
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from estimation.logs.cells import guarded
from instances.errors import InputError, naming
from instances.files import FilePath, write_text
from instances.formats.documents import to_document
from instances.loading import load
from instances.models.base import Model
from planner.learning.learn import learn, settings_for
from planner.solving.solve import solve
from planner.sweeps.grid import SOLVE, Point, points_of, read_description
from planner.sweeps.jobs import Job, Outcome, digest
from planner.sweeps.runner import check_workers, run_jobs

if TYPE_CHECKING:
    import pandas as pd

_LEARNED = (
    *("regret", "random_regret", "mean_return", "optimal_value", "policy_value"),
    *("covered", "nash_gap", "goal_reached", "replans", "seconds"),
)
_RESULT_COLUMNS = ("status", "value", "upper_bound", "episodes_played", *_LEARNED, "error")


@dataclass(frozen=True, eq=False)
class Results:
    """A row for each run, all with the same keys; `resumed` of them were finished by an earlier call."""

    rows: list[dict[str, Any]]
    resumed: int

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows)

    def write(self, path: FilePath) -> None:
        import pandas as pd

        cells = pd.DataFrame([[_cell(value) for value in row.values()] for row in self.rows], dtype=object)
        write_text(path, cells.to_csv(header=list(map(guarded, self.rows[0])), index=False, lineterminator="\n"))


def _cell(value: Any) -> Any:
    return guarded(value) if isinstance(value, str) else value


def sweep(
    description: FilePath | Mapping[str, Any],
    folder: FilePath | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    timings: bool = False,
    progress: bool = False,
) -> "pd.DataFrame":
    """A row for each run of a TOML file, or of a mapping with the same keys (whose models may be objects).

    Runs that `folder` holds are not repeated. They go to `workers` local processes (by default, one
    for each core) or to the Dask cluster at `scheduler`. The table is the same either way, unless
    `timings` adds each run's seconds. A run that fails has the status "failed" and an `error`.
    """
    return sweep_results(description, folder, workers, scheduler, timings, progress).frame()


def sweep_results(
    description: FilePath | Mapping[str, Any],
    folder: FilePath | None,
    workers: int | None,
    scheduler: str | None,
    timings: bool,
    progress: bool,
) -> Results:
    check_workers(workers, scheduler)
    if isinstance(description, Mapping):
        planned = _planned(points_of(description), Path())
    else:
        content = read_description(description)
        with naming(description):
            planned = _planned(points_of(content), Path(description).parent)
    runs = None if folder is None else Path(folder, "runs")
    outcomes = run_jobs([job for job, _ in planned], runs, workers, scheduler, progress)
    rows = _rows([labels for _, labels in planned], outcomes, timings)
    return Results(rows, sum(outcome.resumed for outcome in outcomes))


def _planned(points: Sequence[Point], base: Path) -> list[tuple[Job, dict[str, Any]]]:
    """Each distinct run's job, and the columns that say which run it is. Keys follow the model's content."""
    version = importlib.metadata.version("decplan")
    models: dict[object, tuple[Model, str]] = {}
    planned = {}
    for point in points:
        which = (point.source, repr(point.loading))
        if which not in models:
            model = _loaded(point, base)
            models[which] = model, digest(json.dumps(to_document(model)))
        model, content = models[which]
        options = _with_defaults(point)
        name = point.source if isinstance(point.source, str) else model.name
        labels = {"model": name, **_parameter_labels(point), "horizon": model.horizon, "discount": model.discount}
        shown = {key: options[key] for key in ("memory", *point.options, "seed") if key in options}
        job = Job(json.dumps([version, content, point.algorithm, options]), _result, (model, point.algorithm, options))
        planned[name, job.key] = job, {**labels, "algorithm": point.algorithm, **shown}
    return list(planned.values())


def _loaded(point: Point, base: Path) -> Model:
    """A path counts from the sweep file's folder."""
    if isinstance(point.source, str):
        is_file = point.source.lower().endswith((".dpomdp", ".pomdp", ".json", ".gz"))
        return load(base / point.source if is_file else point.source, **point.loading)
    for name in _parameter_labels(point):
        raise InputError(f"only built-ins take parameters such as {name.removeprefix('model_')!r}")
    return point.source.with_settings(**point.loading)


def _parameter_labels(point: Point) -> dict[str, Any]:
    """Prefixed, as a model can have a seed or an alpha of its own."""
    return {f"model_{name}": value for name, value in point.loading.items() if name not in ("horizon", "discount")}


def _with_defaults(point: Point) -> dict[str, Any]:
    """So that spelling out a default does not make a new run."""
    if point.algorithm == SOLVE:
        return dict(sorted({"memory": 0, "engine": "auto", **point.options}.items()))
    options = dataclasses.asdict(settings_for(point.algorithm, **point.options))
    return {name: value for name, value in options.items() if name != "algorithm"}


def _result(model: Model, algorithm: str, options: Mapping[str, Any]) -> dict[str, Any]:
    if algorithm != SOLVE:
        summary = learn(model, algorithm, **options).summary()
        return {"status": "finished", "episodes_played": summary["episodes"], **{key: summary[key] for key in _LEARNED}}
    plan = solve(model, **options)
    if plan.status == "interrupted":
        raise KeyboardInterrupt
    return {name: getattr(plan, name) for name in ("status", "value", "upper_bound", "seconds")}


def _rows(labels: list[dict[str, Any]], outcomes: list[Outcome], timings: bool) -> list[dict[str, Any]]:
    results = [each.value if each.error is None else {"status": "failed", "error": each.error} for each in outcomes]
    measured = {name for result in results for name in result} | {"error"}
    columns = [
        *dict.fromkeys(name for label in labels for name in label),
        *(name for name in _RESULT_COLUMNS if name in measured and (timings or name != "seconds")),
    ]
    return [
        {name: label.get(name, result.get(name)) for name in columns}
        for label, result in zip(labels, results, strict=True)
    ]
