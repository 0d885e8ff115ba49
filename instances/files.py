"""Size-limited reading and atomic writing, for every stored format."""

import contextlib
import gzip
import itertools
import json
import os
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from instances.errors import InputError
from instances.limits import MAX_FILE_BYTES, MAX_PARSED_BYTES, require_within

FilePath: TypeAlias = str | os.PathLike[str]
_PIECE_BYTES = 2**20


def read_bytes(path: FilePath, limit: int = MAX_FILE_BYTES) -> bytes:
    """The file's content, unpacked if its name ends in .gz."""
    path = Path(path)
    try:
        require_within(f"bytes in {path}", path.stat().st_size, limit)
        with gzip.open(path) if _gzipped(path) else path.open("rb") as stream:
            # In pieces, as one read would reserve the whole limit even for a tiny file.
            pieces = iter(lambda: stream.read(_PIECE_BYTES), b"")
            content = list(itertools.islice(pieces, limit // _PIECE_BYTES + 1))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    require_within(f"unpacked bytes in {path}", sum(map(len, content)), limit)
    return b"".join(content)


def read_text(path: FilePath) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from error


def read_json(path: FilePath) -> Any:
    content = read_bytes(path, MAX_PARSED_BYTES)
    try:
        return json.loads(content, object_pairs_hook=_refuse_repeated_keys)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        keys = sorted(key for key, _ in pairs)
        repeated = next(key for key, following in itertools.pairwise(keys) if key == following)
        raise ValueError(f"the key {repeated!r} appears twice")
    return mapping


def require_writable(path: FilePath) -> None:
    """Catch a bad output path before long work starts."""
    with _draft_of(path) as (draft, _):
        draft.touch()


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a draft path with the same suffix, which replaces `path` only if the block succeeds."""
    with _draft_of(path) as (draft, target):
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextlib.contextmanager
def _draft_of(path: FilePath) -> Iterator[tuple[Path, Path]]:
    """A draft's path, and that of the file which it is to replace, behind any links."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{os.getpid()}.draft.{Path(path).name}"
    try:
        # Replacing a device or a pipe would destroy it.
        if target.exists() and not target.is_file():
            raise InputError(f"cannot write {path}: it is {'a folder' if target.is_dir() else 'not an ordinary file'}")
        if not target.parent.is_dir():
            raise InputError(f"cannot write {path}: the folder {Path(path).parent} does not exist")
        yield draft, target
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_text(path: FilePath, text: str) -> None:
    """Write atomically, packed if the name ends in .gz."""
    content = text.encode()
    with replacing(path) as draft:
        draft.write_bytes(gzip.compress(content, 6, mtime=0) if _gzipped(Path(path)) else content)


def _gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
