"""Runs any jobs to the end, wherever asked, and takes up where an earlier call was killed."""

import contextlib
import sys
from collections.abc import Generator, Sequence

from tqdm import tqdm

from instances.errors import InputError
from instances.files import FilePath
from instances.limits import require_within
from planner.sweeps.jobs import Job, Outcome, Store

MAX_WORKERS = 1024


def run_jobs(
    jobs: Sequence[Job],
    folder: FilePath | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> list[Outcome]:
    """One outcome for each job, in their order. Jobs with the same key run once, and one's failure stops no other.

    `folder` keeps finished jobs. `workers` is the number of local processes: by default one for
    each core, and with 0 the jobs run in this one. `scheduler` is the address of a Dask cluster.
    """
    check_workers(workers, scheduler)
    store, by_key = Store(folder), {job.key: job for job in jobs}
    outcomes = {key: outcome for key in by_key if (outcome := store.load(key))}
    left = [job for key, job in by_key.items() if key not in outcomes]
    if left:
        interval = 0.1 if sys.stderr.isatty() else 10.0
        bar = tqdm(total=len(by_key), initial=len(outcomes), unit="run", disable=not progress, mininterval=interval)
        with bar, contextlib.closing(_started(left, store, workers, scheduler)) as arriving:
            for outcome in arriving:
                outcomes[outcome.key] = outcome
                bar.update()
    return [outcomes[job.key] for job in jobs]


def check_workers(workers: int | None, scheduler: str | None) -> None:
    if workers is None:
        return
    if scheduler is not None:
        raise InputError("a cluster brings its own workers; give either a scheduler or a number of workers")
    if not isinstance(workers, int) or workers < 0:
        raise InputError(f"workers must be a whole number from 0, not {workers!r}")
    require_within("workers", workers, MAX_WORKERS)


def _started(
    jobs: Sequence[Job], store: Store, workers: int | None, scheduler: str | None
) -> Generator[Outcome, None, None]:
    if scheduler is not None:
        from planner.sweeps.cluster import run_on_cluster

        return run_on_cluster(jobs, store, scheduler)
    if workers == 0:
        return (store.finish(job) for job in jobs)
    import loky

    from planner.sweeps.processes import run_on_processes

    return run_on_processes(jobs, store, workers or loky.cpu_count())
