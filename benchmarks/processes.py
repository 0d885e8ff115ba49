"""Time and peak memory of a whole process."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

DECPLAN = Path(sys.executable).with_name("decplan")


class Finished(NamedTuple):
    seconds: float
    megabytes: int
    output: str


def measured(*command: object, folder: Path | None = None) -> Finished:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        child = subprocess.Popen([str(word) for word in command], stdout=output, stderr=errors, cwd=folder)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            raise RuntimeError(f"{command} failed: {errors.read()}")
        return Finished(seconds, round(usage.ru_maxrss / 1000), output.read())
