"""Strict reading and tidy writing of the JSON objects in stored files."""

import json
import re
from collections.abc import Collection, Sequence
from typing import Any, TypeVar

from instances.errors import InputError, unknown_name

VERSION = 1
ORDERS = ("observe-first", "act-first")
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")
Value = TypeVar("Value")
_KINDS = {str: "text", int: "a whole number", float: "a number", list: "a list", dict: "an object", bool: "a boolean"}


class Record:
    """A JSON object with known keys. A misspelt key would otherwise fall back to a default unnoticed."""

    def __init__(self, where: str, content: Any, required: Sequence[str], optional: Sequence[str] = ()) -> None:
        self.where, self._content = where, typed(where, content, dict)
        for key in content:
            if key not in required and key not in optional:
                raise InputError(f"{where}: {unknown_name('key', key, (*required, *optional))}")
        for key in required:
            if key not in self:
                raise InputError(f"{where}: the key {key!r} is missing")

    def __contains__(self, key: str) -> bool:
        return self._content.get(key) is not None

    def __getitem__(self, key: str) -> Any:
        return self._content.get(key)

    def get(self, key: str, kind: type[Value], default: Any = None) -> Value:
        return typed(f"{self.where}: {key}", self[key], kind) if key in self else default

    def names(self, key: str) -> list[str] | None:
        """A list of names, where whole numbers count as their digits."""
        if key not in self:
            return None
        what = f"{self.where}: each of {key}"
        return [str(name) if type(name) is int else typed(what, name, str) for name in self.get(key, list)]


def typed(what: str, value: Any, kind: type[Value]) -> Value:
    """`value` if it is of that kind. JSON has one kind of number, so 4.0 is a whole number too."""
    if kind is int and type(value) is float and value.is_integer():
        value = int(value)
    if kind is float and type(value) is int and abs(value) < 2**1000:
        value = float(value)
    if type(value) is not kind:
        shown = _KINDS[type(value)] if type(value) in (list, dict) else repr(value)[:40]
        raise InputError(f"{what} must be {_KINDS[kind]}, not {shown}")
    if isinstance(value, str) and not value.isascii() and _HALF_CHARACTER.search(value):
        raise InputError(f"{what} has a \\u escape that is half of a character")
    return value


def format_of(document: Any, known: Collection[str]) -> str:
    """The document's format, once it is one of `known` and in a version that we read."""
    if not isinstance(document, dict) or not isinstance(document.get("format"), str):
        raise InputError(f"expected a JSON object whose 'format' is {' or '.join(known)}")
    if document["format"] not in known:
        raise InputError(f"the format is {document['format'][:40]!r}; expected {' or '.join(known)}")
    if "version" not in document:
        raise InputError("the key 'version' is missing")
    if typed("the version", document["version"], int) != VERSION:
        raise InputError(f"version {document['version']} is not known; this decplan reads version {VERSION}")
    return document["format"]


def observes_first(record: Record) -> bool:
    """What the record's `order` says."""
    order = record.get("order", str)
    if order not in ORDERS:
        raise unknown_name("order", order, ORDERS)
    return order == ORDERS[0]


def document_text(document: dict[str, Any]) -> str:
    """JSON with a line for each key, and for each object in a list such as the agents."""

    def compact(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)

    def entry(value: Any) -> str:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return "[\n  " + ",\n  ".join(map(compact, value)) + "\n ]"
        return compact(value)

    return "{\n" + ",\n".join(f" {compact(key)}: {entry(value)}" for key, value in document.items()) + "\n}\n"
