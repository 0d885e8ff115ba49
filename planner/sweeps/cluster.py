"""Runs jobs on a Dask cluster, whose workers need not share the driver's files.

A worker leaves each outcome with the scheduler until the driver has saved it, so a job that
finishes while the driver is dead, or just before its worker dies, is not run again.
"""

import dataclasses
import itertools
import json
import sys
from collections.abc import Generator, Sequence
from typing import Any

from instances.errors import InputError
from planner.sweeps.jobs import Job, Outcome, Store, attempt, digest

_CONNECT_SECONDS = 10
# Jobs carry their models, so only this many wait at the scheduler for each thread of the cluster.
_QUEUED_PER_THREAD = 4


def run_on_cluster(jobs: Sequence[Job], store: Store, address: str) -> Generator[Outcome, None, None]:
    try:
        import distributed
    except ImportError as error:
        raise InputError('a scheduler needs Dask; add it with: pip install ".[cluster]"') from error
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        if not client.nthreads():
            print(f"decplan: waiting for workers to join {address}", file=sys.stderr)
        try:
            yield from _outcomes(client, jobs, store)
        except (OSError, distributed.client.FutureCancelledError) as error:
            raise InputError(f"lost the scheduler at {address}; run again to resume") from error


def _outcomes(client: Any, jobs: Sequence[Job], store: Store) -> Generator[Outcome, None, None]:
    import distributed

    shelf, waiting = store.token(), iter(jobs)
    arrivals = distributed.as_completed(loop=client.loop)
    submitted: dict[Any, tuple[Job, list[str]]] = {}

    def top_up() -> None:
        room = _QUEUED_PER_THREAD * max(sum(client.nthreads().values()), 1) - len(submitted)
        for job in itertools.islice(waiting, max(room, 0)):
            place = ["decplan", shelf, digest(job.key)]
            future = client.submit(_finish, job, place, key="-".join(place))
            submitted[future] = job, place
            arrivals.add(future)

    top_up()
    for future in arrivals:
        job, place = submitted.pop(future)
        try:
            outcome = future.result()
        except distributed.KilledWorker:
            outcome = Outcome(job.key, error="its workers kept dying, perhaps for lack of memory")
        except Exception as error:
            if future.status != "error":
                raise
            outcome = Outcome(job.key, error=f"its worker could not start it: {type(error).__name__}: {error}")
        store.save(outcome)
        client.set_metadata(place, None)
        future.release()
        top_up()
        yield outcome


def _finish(job: Job, place: list[str]) -> Outcome:
    import distributed

    client = distributed.get_client()
    if known := client.get_metadata(place, None):
        return Outcome(**json.loads(known))
    outcome = attempt(job)
    if outcome.error is None:
        client.set_metadata(place, json.dumps(dataclasses.asdict(outcome)))
    return outcome
