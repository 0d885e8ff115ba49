"""Jobs that leave a trace of every start and finish. `python -m tests.support.jobs FOLDER [ADDRESS]` drives some."""

import os
import signal
import sys
import time
from pathlib import Path

from planner.sweeps.jobs import Job
from planner.sweeps.runner import run_jobs


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def traces(folder, kind):
    return sorted(int(path.name.split("-")[1]) for path in Path(folder).glob(f"{kind}-*"))


def square(number, folder, deaths=0, gated=False):
    """Kills its own process on its first `deaths` starts; if `gated`, waits for the file `gate`."""
    Path(folder, f"started-{number}-{time.time_ns()}").write_text(str(os.getpid()))
    if traces(folder, "started").count(number) <= deaths:
        os.kill(os.getpid(), signal.SIGKILL)
    wait_until(lambda: not gated or Path(folder, "gate").exists())
    if number == 13:
        raise ValueError("unlucky")
    Path(folder, f"finished-{number}-{time.time_ns()}").touch()
    return number**2


def gated_jobs(folder):
    """Two jobs that finish at once, and two that wait for the gate."""
    from tests.support.jobs import square

    return [Job(str(number), square, (number, str(folder), 0, number >= 2)) for number in range(4)]


if __name__ == "__main__":
    folder, *address = sys.argv[1:]
    run_jobs(gated_jobs(folder), Path(folder, "kept"), **({"scheduler": address[0]} if address else {"workers": 2}))
