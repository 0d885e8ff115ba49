import contextlib
import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import planner
from instances.errors import InputError
from planner.sweeps.jobs import Job, digest
from planner.sweeps.runner import run_jobs
from tests.support.jobs import gated_jobs, square, traces, wait_until

ROOT = Path(__file__).resolve().parents[3]


@contextlib.contextmanager
def running(*arguments):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments)], cwd=ROOT, **quiet) as process:
        try:
            yield process
        finally:
            process.kill()


def kill_the_driver_midway(folder, *address):
    with running("tests.support.jobs", folder, *address):
        wait_until(lambda: len(traces(folder, "started")) == 4 and len(list(folder.glob("kept/[!.]*.json"))) == 2)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_failure_stops_nothing_and_is_the_only_job_to_run_again(tmp_path):
    jobs = [Job(str(number), square, (number, tmp_path)) for number in (2, 13, 3, 2)]
    first = run_jobs(jobs, tmp_path / "kept", workers=0)
    second = run_jobs(jobs, tmp_path / "kept", workers=0)
    expected = [(4, None), (None, "ValueError: unlucky"), (9, None), (4, None)]
    assert [(each.value, each.error) for each in first] == [(each.value, each.error) for each in second] == expected
    assert [each.resumed for each in second] == [True, False, True, True]
    assert traces(tmp_path, "started") == [2, 3, 13, 13]


def test_a_stored_job_is_read_and_a_truncated_one_runs_again(tmp_path):
    shutil.copy(ROOT / "tests/samples/job.json", tmp_path / f"{digest('sample')}.json")
    (tmp_path / f"{digest('cut')}.json").write_text('{"format": "decplan-j')
    outcomes = run_jobs([Job("sample", abs, (-1,)), Job("cut", abs, (-2,))], tmp_path, workers=0)
    assert [each.value for each in outcomes] == [{"regret": 12.5}, 2]


def test_a_killed_worker_costs_only_its_own_job(tmp_path):
    jobs = [Job(str(number), square, (number, tmp_path, deaths)) for number, deaths in enumerate([0, 1, 99, 0])]
    outcomes = run_jobs([*jobs, Job("closure", lambda: len(jobs))], workers=2)
    assert [each.value for each in outcomes] == [0, 1, None, 9, 4]
    assert "worker died" in outcomes[2].error
    assert traces(tmp_path, "started") == [0, 1, 1, 2, 2, 2, 3]


def test_a_killed_driver_resumes_and_leaves_no_worker_behind(tmp_path):
    kill_the_driver_midway(tmp_path)
    wait_until(lambda: all(has_ended(int(path.read_text() or 0)) for path in tmp_path.glob("started-[01]-*")))
    (tmp_path / "gate").touch()
    outcomes = run_jobs(gated_jobs(tmp_path), tmp_path / "kept", workers=0)
    assert [(each.value, each.resumed) for each in outcomes] == [(0, True), (1, True), (4, False), (9, False)]
    assert traces(tmp_path, "finished") == [0, 1, 2, 3]


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    """A real `dask scheduler` with two workers, all on loopback."""
    distributed = pytest.importorskip("distributed")
    folder = tmp_path_factory.mktemp("cluster")
    card = folder / "scheduler.json"
    loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", card)
    with contextlib.ExitStack() as stack:
        stack.enter_context(running("dask", "scheduler", "--port", 0, *loopback))
        for _ in range(2):
            worker = ("dask", "worker", "--nthreads", 1, "--no-nanny", "--local-directory", folder)
            stack.enter_context(running(*worker, *loopback))
        wait_until(lambda: card.exists() and card.read_text().rstrip().endswith("}"))
        address = json.loads(card.read_text())["address"]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=60)
        yield address


def test_a_cluster_keeps_what_finishes_while_the_driver_is_dead(scheduler, tmp_path):
    kill_the_driver_midway(tmp_path, scheduler)
    (tmp_path / "gate").touch()
    wait_until(lambda: len(traces(tmp_path, "finished")) == 4)
    outcomes = run_jobs(gated_jobs(tmp_path), tmp_path / "kept", scheduler=scheduler)
    assert [each.value for each in outcomes] == [0, 1, 4, 9]
    assert traces(tmp_path, "started") == [0, 1, 2, 3]


def test_a_cluster_outlives_a_worker_and_gives_the_same_table(scheduler, tmp_path):
    jobs = [Job(str(number), square, (number, str(tmp_path), number == 1)) for number in (0, 1, 13, 3)]
    assert [each.value for each in run_jobs(jobs, scheduler=scheduler)] == [0, 1, None, 9]
    assert traces(tmp_path, "finished") == [0, 1, 3]
    description = {"models": "dectiger", "algorithms": "solve", "horizon": [2, 3, 4]}
    assert planner.sweep(description, scheduler=scheduler).equals(planner.sweep(description, workers=0))


def test_an_absent_scheduler_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("planner.sweeps.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="cannot reach a Dask scheduler"):
            run_jobs([Job("one", abs, (1,))], scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
