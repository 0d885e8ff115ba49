"""Time and peak memory of a whole process."""

import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

DECPLAN = Path(sys.executable).with_name("decplan")


class Finished(NamedTuple):
    seconds: float
    megabytes: int
    output: str


def measured(*command: object, folder: Path | None = None) -> Finished:
    # A child inherits its parent's peak memory, so a small process of its own starts it.
    launch = [sys.executable, "-I", "-S", __file__, *map(str, command)]
    run = subprocess.run(launch, capture_output=True, text=True, cwd=folder)
    if run.returncode:
        raise RuntimeError(f"{command} failed: {run.stderr}")
    seconds, kilobytes = run.stderr.split()[-2:]
    return Finished(float(seconds), round(int(kilobytes) / 1000), run.stdout)


if __name__ == "__main__":
    started = time.perf_counter()
    code = subprocess.run(sys.argv[1:]).returncode
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"\n{time.perf_counter() - started} {peak}", file=sys.stderr)
    sys.exit(code)
