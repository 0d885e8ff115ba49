"""Cut a .dpomdp or .pomdp file into statements: a keyword, a colon and a body."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from instances.errors import InputError, unknown_name
from instances.limits import MAX_MAGNITUDE

HEADER_KEYWORDS = ("agents", "discount", "values", "states", "actions", "observations", "start", "horizon")
# The formats have no horizon, so ours goes in a comment, which other readers skip.
HORIZON_COMMENT = "# decplan horizon:"
_HEADER = "|".join(HEADER_KEYWORDS) + r"|start[ \t]+(?:in|ex)clude"
_AT_LINE_START = re.compile(rf"\n[^\S\n]*([TOR]|{_HEADER})[^\S\n]*:", re.IGNORECASE)
_HEADER_AT_LINE_START = re.compile(rf"\n[^\S\n]*({_HEADER})[^\S\n]*:", re.IGNORECASE)
_WITHIN_LINE = re.compile(rf"(?<=\s)([TOR]|{_HEADER})[^\S\n]*:")
_STRAY_KEYWORD = re.compile(r"\n[^\S\n]*([A-Za-z][\w -]{0,40}):")
_QUOTE_OR_COMMENT = re.compile(r'"([^"\n]+)"|#[^\n]*')
# Inside quotes, separators hide as private-use characters, so that plain splitting finds the tokens.
_SEPARATORS, _HIDDEN = " \t:", "\ue000\ue001\ue002"
_HIDE, _REVEAL = str.maketrans(_SEPARATORS, _HIDDEN), str.maketrans(_HIDDEN, _SEPARATORS)


class Statement(NamedTuple):
    keyword: str
    body: str
    offset: int


class Source:
    """A file's text without comments and quotes. It starts with an extra line break, like every other line."""

    def __init__(self, content: bytes) -> None:
        # Old files have Latin-1 in their comments, so only what is left must be UTF-8.
        text = "\n" + content.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
        text = text.replace("\n" + HORIZON_COMMENT, "\nhorizon:")
        self.text = _QUOTE_OR_COMMENT.sub(lambda found: (found[1] or "").translate(_HIDE), text).rstrip("\x1a")
        for mark in "\0\ufffd":
            if mark in self.text:
                raise self.error(self.text.index(mark), "not UTF-8 text; save the file as UTF-8")
        if not self.text.strip():
            raise InputError("the file is empty")
        first = _AT_LINE_START.search(self.text)
        lead = self.text[: first.start() if first else None]
        if lead.strip():
            self.refuse_stray_keyword(Statement("", lead, 0))
            cause = f"expected a keyword such as 'states:', not {lead.strip()[:40]!r}; a comment starts with #"
            raise self.error(len(lead) - len(lead.lstrip()), cause)

    def error(self, offset: int, cause: object) -> InputError:
        line = self.text.count("\n", 0, offset)
        kind = type(cause) if isinstance(cause, InputError) else InputError
        return kind(f"line {line}: {revealed(str(cause))}")

    def header(self) -> Iterator[Statement]:
        """The declarations, wherever they stand, and any entries that share a line with one."""
        for found in _HEADER_AT_LINE_START.finditer(self.text):
            following = _AT_LINE_START.search(self.text, found.end())
            body = self.text[found.end() : following.start() if following else None]
            yield from split_line(Statement(" ".join(found[1].lower().split()), body, found.end()))

    def statements(self) -> Iterator[Statement]:
        """Every statement that starts a line."""
        keyword, start = "", 0
        for found in _AT_LINE_START.finditer(self.text):
            if keyword:
                yield Statement(keyword, self.text[start : found.start()], start)
            keyword, start = found[1].lower(), found.end()
        if keyword:
            yield Statement(keyword, self.text[start:], start)

    def refuse_stray_keyword(self, statement: Statement) -> None:
        """A misspelt keyword ends up in the body before it; name it rather than its effect."""
        if found := _STRAY_KEYWORD.search(statement.body):
            cause = unknown_name("keyword", found[1].strip(), (*HEADER_KEYWORDS, "T", "O", "R"))
            raise self.error(statement.offset + found.end(), cause)


def split_line(statement: Statement) -> Iterator[Statement]:
    """The statements in a body that holds more than one, as .pomdp allows."""
    keyword, start = statement.keyword, 0
    for found in _WITHIN_LINE.finditer(statement.body):
        yield Statement(keyword, statement.body[start : found.start()], statement.offset + start)
        keyword, start = " ".join(found[1].lower().split()), found.end()
    yield Statement(keyword, statement.body[start:], statement.offset + start)


def revealed(token: str) -> str:
    return token.translate(_REVEAL)


def hidden(name: str) -> str:
    return name.translate(_HIDE)


def is_index(token: str) -> bool:
    return token.isascii() and token.isdecimal() and len(token) < 100


def number(token: str) -> float:
    try:
        value = float(token)
    except ValueError:
        value = math.nan
    if not abs(value) <= MAX_MAGNITUDE or "_" in token:
        hint = "; write decimals with a point, and separate numbers with spaces" if "," in token else ""
        raise InputError(f"expected a number, not {token.strip()[:40]!r}{hint}")
    return value
