"""A run's state between two rounds, in a file.

The file is one line of JSON, which says whose run it is, then a pickle. Reading builds only arrays and
classes of this project or of the learner's own module, and calls no other function.
"""

import dataclasses
import hashlib
import importlib.metadata
import io
import json
import pickle
from pathlib import Path
from typing import Any

from instances.errors import InputError, naming
from instances.files import FilePath, replacing
from instances.formats.documents import to_document
from instances.formats.records import VERSION, format_of
from instances.models.base import Model
from planner.learning.settings import Settings

FORMAT = "decplan-checkpoint"
_OWN_PACKAGES = ("instances", "estimation", "planner")
_FOREIGN = {
    "builtins": {"set", "frozenset", "slice", "range", "complex", "list", "dict", "int", "float"},
    "collections": {"OrderedDict", "Counter", "deque", "defaultdict"},
    "numpy": {"dtype", "ndarray"},
    "numpy._core.multiarray": {"_reconstruct", "scalar"},
    "numpy._core.numeric": {"_frombuffer"},
    "numpy.random._pcg64": {"PCG64"},
    "numpy.random._pickle": {"__generator_ctor", "__bit_generator_ctor"},
    "numpy.random.bit_generator": {"SeedSequence", "__pyx_unpickle_SeedSequence"},
    "scipy.sparse._csr": {"csr_array"},
}


def fingerprint(model: Model, settings: Settings) -> str:
    """The same exactly when the model, the settings and this program's version are."""
    run = [importlib.metadata.version("decplan"), dataclasses.asdict(settings), to_document(model)]
    return hashlib.sha256(json.dumps(run).encode()).hexdigest()[:32]


class Checkpoint:
    def __init__(self, path: FilePath, run: str, learner_module: str) -> None:
        self.path, self._run, self._learner_module = Path(path), run, learner_module

    def save(self, state: object) -> None:
        header = json.dumps({"format": FORMAT, "version": VERSION, "run": self._run})
        try:
            content = pickle.dumps(state, protocol=5)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(f"a learner must pickle to be resumable, and this one does not: {error}") from error
        with replacing(self.path) as draft:
            draft.write_bytes(header.encode() + b"\n" + content)

    def load(self) -> Any:
        """The saved state, or None if there is no file. Another run's file is refused, and left as it is."""
        if not self.path.exists():
            return None
        with naming(self.path):
            try:
                stream = io.BytesIO(self.path.read_bytes())
                header = json.loads(stream.readline())
            except (OSError, ValueError, RecursionError) as error:
                raise InputError("not a checkpoint; give another file") from error
            format_of(header, [FORMAT])
            if header.get("run") != self._run:
                raise InputError("the checkpoint is of another model, settings or version; delete it or give another")
            try:
                return _Reader(stream, self._learner_module).load()
            except Exception as error:
                raise InputError(f"the checkpoint cannot be read ({error}); delete it to start again") from error

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)


class _Reader(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, learner_module: str) -> None:
        super().__init__(stream)
        self._learner_module = learner_module

    def find_class(self, module: str, name: str) -> Any:
        if name in _FOREIGN.get(module, ()):
            return super().find_class(module, name)
        if module == self._learner_module or module.partition(".")[0] in _OWN_PACKAGES:
            found = super().find_class(module, name)
            if isinstance(found, type) and found.__module__ == module:
                return found
        raise pickle.UnpicklingError(f"it names {module}.{name}")
