"""Read and write a model file in the format that its name says."""

from pathlib import Path

from instances import files
from instances.errors import InputError, naming
from instances.files import FilePath
from instances.formats.documents import from_document, to_document
from instances.formats.records import document_text
from instances.formats.text.reader import parse_text
from instances.formats.text.writer import model_text
from instances.limits import MAX_PARSED_BYTES, require_within
from instances.models.base import Model

SUFFIXES = (".dpomdp", ".pomdp", ".json")


def read_model(path: FilePath) -> Model:
    name, suffix = name_and_suffix(path)
    if suffix == ".json":
        document = files.read_json(path)
        with naming(path):
            return from_document(document, name)
    content = files.read_bytes(path, MAX_PARSED_BYTES)
    with naming(path):
        return parse_text(content, name, needs_agents=suffix == ".dpomdp")


def save(model: Model, path: FilePath) -> None:
    """Write .dpomdp, .pomdp or .json, gzipped if .gz follows. Refuses what the format cannot express."""
    suffix = name_and_suffix(path)[1]
    text = document_text(to_document(model)) if suffix == ".json" else model_text(model, suffix == ".dpomdp")
    require_within(f"bytes in {path}", len(text), MAX_PARSED_BYTES, "it could not be read back")
    files.write_text(path, text)


def name_and_suffix(path: FilePath) -> tuple[str, str]:
    plain = Path(path)
    if plain.suffix.lower() == ".gz":
        plain = plain.with_suffix("")
    if plain.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: a model file ends in {', '.join(SUFFIXES)}, with or without .gz after it")
    return plain.stem, plain.suffix.lower()
