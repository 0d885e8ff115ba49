"""Jobs, their outcomes, and the folder that keeps the finished ones."""

import dataclasses
import hashlib
import json
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from instances.errors import InputError, naming
from instances.files import FilePath, read_json, read_text, write_text
from instances.formats.records import VERSION, Record, format_of

FORMAT = "decplan-job"


@dataclass(frozen=True, eq=False)
class Job:
    """`function(*arguments)` returns JSON values. `key` must change whenever the result could."""

    key: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Outcome:
    """A job's `value`, or the `error` that it ended in. `resumed` says that an earlier call did the work."""

    key: str
    value: Any = None
    error: str | None = None
    cpu_seconds: float = 0.0
    resumed: bool = False


def attempt(job: Job) -> Outcome:
    started = time.process_time()
    try:
        # Through JSON, so that a fresh value and a resumed one are alike.
        value = json.loads(json.dumps(job.function(*job.arguments), default=lambda array: array.tolist()))
    except Exception as error:
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        return Outcome(job.key, error=" ".join(cause.split()), cpu_seconds=time.process_time() - started)
    return Outcome(job.key, value, cpu_seconds=time.process_time() - started)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


class Store:
    """One file for each finished job, or none without a `folder`. Failed jobs are not kept, so they run again."""

    def __init__(self, folder: FilePath | None) -> None:
        self.folder = None if folder is None else Path(folder).resolve()
        try:
            if self.folder:
                self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error

    def load(self, key: str) -> Outcome | None:
        path = self._path(key)
        if path is None or not path.exists():
            return None
        try:
            document = read_json(path)
        except InputError:
            # A power cut can leave a renamed file empty. The job then has to run again.
            return None
        with naming(path):
            format_of(document, [FORMAT])
            record = Record("the job", document, ("format", "version", "key", "cpu_seconds"), ("value",))
            return Outcome(key, record["value"], cpu_seconds=record.get("cpu_seconds", float), resumed=True)

    def save(self, outcome: Outcome) -> None:
        path = self._path(outcome.key)
        if path and outcome.error is None:
            kept = {name: getattr(outcome, name) for name in ("key", "cpu_seconds", "value")}
            write_text(path, json.dumps({"format": FORMAT, "version": VERSION, **kept}) + "\n")

    def finish(self, job: Job) -> Outcome:
        """Run and keep a job, unless a worker that has since died, or another driver, got that far."""
        if known := self.load(job.key):
            return dataclasses.replace(known, resumed=False)
        outcome = attempt(job)
        self.save(outcome)
        return outcome

    def token(self) -> str:
        """A name for this folder's jobs on a cluster. A new folder has a new one, so that it starts afresh."""
        if self.folder is None:
            return uuid.uuid4().hex
        path = self.folder / "token"
        if not path.exists():
            write_text(path, uuid.uuid4().hex)
        return digest(read_text(path))

    def _path(self, key: str) -> Path | None:
        return self.folder / f"{digest(key)}.json" if self.folder else None
