"""Runs jobs on local processes. Each worker is a pool of its own, so that its death costs only its own job."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

import loky

from planner.sweeps.jobs import Job, Outcome, Store

# A worker may be killed from outside, but a job that loses this many is taken to be the cause.
MAX_DEATHS = 3
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


@dataclass(frozen=True, eq=False)
class _Assignment:
    job: Job
    worker: loky.ProcessPoolExecutor
    deaths: int


def run_on_processes(jobs: Sequence[Job], store: Store, workers: int) -> Generator[Outcome, None, None]:
    """Outcomes as they come. Workers save their own, so none is lost with the driver."""
    waiting = deque((job, 0) for job in jobs)
    idle: list[loky.ProcessPoolExecutor] = []
    busy: dict[Future[Outcome], _Assignment] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < workers:
                (job, deaths), worker = waiting.popleft(), idle.pop() if idle else _new_worker()
                try:
                    busy[worker.submit(store.finish, job)] = _Assignment(job, worker, deaths)
                except loky.BrokenProcessPool:
                    waiting.appendleft((job, deaths))
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                given = busy.pop(future)
                if not isinstance(future.exception(), loky.BrokenProcessPool):
                    idle.append(given.worker)
                    yield future.result()
                elif given.deaths + 1 < MAX_DEATHS:
                    waiting.appendleft((given.job, given.deaths + 1))
                else:
                    yield Outcome(
                        given.job.key, error=f"its worker died {MAX_DEATHS} times, perhaps for lack of memory"
                    )
    finally:
        for worker in [*idle, *(given.worker for given in busy.values())]:
            worker.shutdown(kill_workers=True)


def _new_worker() -> loky.ProcessPoolExecutor:
    return loky.ProcessPoolExecutor(1, initializer=_follow_driver, initargs=(os.getpid(),), env=_ONE_THREAD)


def _follow_driver(driver: int) -> None:
    """Leave Ctrl-C to the driver, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == driver:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
