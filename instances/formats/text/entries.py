"""The T, O and R entries of a .dpomdp or .pomdp file.

An entry names its first axes between colons, and fills the others with one number, a row, a
matrix or a word. In .dpomdp a colon comes before those numbers; in .pomdp it does not.
"""

import math
from collections.abc import Sequence

import numpy as np

from instances.arrays import Floats, Ints
from instances.errors import InputError
from instances.formats.text.header import Header, Labels
from instances.formats.text.patterns import ANY, PatternTable
from instances.formats.text.statements import is_index, number

_WORDS = ("uniform", "identity", "reset")


class Axis:
    """States, joint actions or joint observations, as entries refer to them."""

    def __init__(self, parts: Sequence[Labels]) -> None:
        self.parts = parts
        self.count = math.prod(part.count for part in parts)
        # Large files repeat the same few fields, so those that mean one index or all are remembered.
        self.known: dict[str, int] = {}

    def select(self, field: str) -> Ints | int:
        if field in self.known:
            return self.known[field]
        selected = self._parse(field.split())
        if isinstance(selected, int):
            self.known[field] = selected
        return selected

    def starts(self, tokens: list[str]) -> bool:
        """Whether the first tokens name something on this axis."""
        return all(token == "*" or part.knows(token) for token, part in zip(tokens, self.parts, strict=False))

    def _parse(self, tokens: list[str]) -> Ints | int:
        kind = self.parts[0].kind
        if tokens in (["*"], ["*"] * len(self.parts)):
            return ANY
        if len(tokens) == len(self.parts):
            joint: Ints | int = 0
            for token, part in zip(tokens, self.parts, strict=True):
                if token == "*":
                    joint = np.add.outer(joint * part.count, np.arange(part.count)).ravel()
                else:
                    joint = joint * part.count + part.index(token)
            return joint
        if len(tokens) == 1 and is_index(tokens[0]):
            if int(tokens[0]) >= self.count:
                raise InputError(f"joint {kind} {tokens[0]} is out of range; indices run from 0 to {self.count - 1}")
            return int(tokens[0])
        wanted = f"one {kind}" if len(self.parts) == 1 else f"one {kind} for each of {len(self.parts)} agents"
        raise InputError(f"expected {wanted}, not {' '.join(tokens)[:60]!r}")


class EntryReader:
    """Collects the entries of one table. `axes` are in the file's order, joint action first."""

    def __init__(self, what: str, axes: Sequence[Axis], header: Header) -> None:
        self.axes, self.header, self.is_reward = axes, header, what == "reward"
        self.table = PatternTable(what, [axis.count for axis in (axes[1], axes[0], *axes[2:])])
        self._known = [axis.known for axis in axes]

    def read(self, body: str) -> None:
        fields = body.split(":")
        if len(fields) == len(self.axes) and not self.header.team_format:
            fields[-1:] = fields[-1].split(None, 1)
        if len(fields) != len(self.axes) + 1 or not self._read_familiar_cell(fields):
            self._read_any(body.split(":"))

    def _read_familiar_cell(self, fields: list[str]) -> bool:
        """The fast path, for one number under fields that have been seen before."""
        try:
            cell = list(map(dict.__getitem__, self._known, fields))
        except KeyError:
            return False
        self._add_cell(cell, number(fields[-1]))
        return True

    def _add_cell(self, cell: list[int], value: float) -> None:
        if value < 0 and not self.is_reward:
            raise InputError(f"the probability {value} is negative")
        cell[0], cell[1] = cell[1], cell[0]
        self.table.coordinates.extend(cell)
        self.table.values.append(value)

    def _read_any(self, fields: list[str]) -> None:
        if len(fields) > len(self.axes) + 1:
            raise InputError(f"too many colons for the {self.table.what} table")
        *named, last = fields
        width = self._selector_width(len(named), last)
        tokens = last.split()
        if width:
            named.append(" ".join(tokens[:width]))
        selected = [axis.select(field) for axis, field in zip(self.axes, named, strict=False)]
        data, free = tokens[width:], self.axes[len(named) :]
        on_one_line = len(last.split("\n", 1)[0].split()) == len(tokens)
        if len(data) == 1 and data[0].lower() in _WORDS:
            self._fill_word(selected, data[0].lower())
        elif len(data) == 1 and (not free or (self.is_reward and on_one_line and len(named) > 1)):
            self._fill(selected, number(data[0]))
        else:
            self._fill_block(selected, np.array([number(token) for token in data]))

    def _selector_width(self, named: int, last: str) -> int:
        """How many tokens after the last colon name an axis, rather than being numbers.

        Files of each format borrow the other's rule for that colon, so the count of tokens decides.
        """
        tokens, first_line = last.split(), last.split("\n", 1)[0].split()
        if named == len(self.axes) or (named and len(tokens) == 1 and tokens[0].lower() in _WORDS):
            return 0
        axis, rest = self.axes[named], math.prod(axis.count for axis in self.axes[named + 1 :])
        all_numbers = named > 0 and len(tokens) == axis.count * rest
        if not self.header.team_format:
            if first_line or not all_numbers:
                return 1
            if len(tokens) - 1 == rest and axis.starts(tokens):
                if is_index(tokens[0]):
                    raise InputError("this could be a row or one cell; drop the last colon, or the line break after it")
                return 1
            return 0
        if not named:
            # The action stands alone on its line, or is followed by a word.
            return max(1, sum(token.lower() not in _WORDS for token in first_line[: len(axis.parts)]))
        if all_numbers and not (tokens[0] == "*" or tokens[0][0].isalpha()):
            return 0
        if len(tokens) > len(axis.parts) <= len(first_line) and axis.starts(tokens):
            return len(axis.parts)
        return int(tokens[:1] == ["*"])

    def _fill(self, selected: list[Ints | int], value: float) -> None:
        """Give one value to every cell under `selected`."""
        cell = [*selected, *[ANY] * (len(self.axes) - len(selected))]
        plain = [index for index in cell if isinstance(index, int)]
        if len(plain) == len(cell):
            self._add_cell(plain, value)
        else:
            self._add_cells(cell, (), np.array([value]))

    def _add_cells(self, selected: list[Ints | int], rest: Sequence[Ints], values: Floats) -> None:
        """`values[i]` goes to `rest[:][i]`, under every combination of `selected`."""
        if not self.is_reward and (values < 0).any():
            raise InputError(f"the probability {values.min()} is negative")
        spread = [np.reshape(index, (-1, *[1] * (len(selected) - axis))) for axis, index in enumerate(selected)]
        cells: list[Ints] = [*spread, *rest]
        self.table.add([cells[1], cells[0], *cells[2:]], values)

    def _fill_block(self, selected: list[Ints | int], values: Floats) -> None:
        shape = [axis.count for axis in self.axes[len(selected) :]]
        if len(values) != math.prod(shape):
            expected = " x ".join(map(str, shape)) + " numbers" if shape else "one number"
            raise InputError(f"expected {expected} in this {self.table.what} entry, but found {len(values)}")
        self._fill(selected, 0.0)
        cells = np.nonzero(values.reshape(shape))
        self._add_cells(selected, cells, values[values != 0])

    def _fill_word(self, selected: list[Ints | int], word: str) -> None:
        shape = [axis.count for axis in self.axes[len(selected) :]]
        if word == "uniform" and shape and not self.is_reward:
            self._fill(selected, 1 / shape[-1])
        elif word == "identity" and len(shape) == 2 and shape[0] == shape[1] and not self.is_reward:
            self._fill(selected, 0.0)
            self._add_cells(selected, [np.arange(shape[0])] * 2, np.ones(shape[0]))
        elif word == "reset" and shape and self.table.what == "transition":
            self._fill_block([*selected, ANY][:2], self.header.initial)
        else:
            raise InputError(f"{word!r} does not fit this {self.table.what} entry")
