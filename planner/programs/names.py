"""Readable, unique names that LP files, MPS files and PuLP all accept, whatever the model's names are."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from planner.programs.program import Block, Vocabulary

_WORD_LENGTH, _WINDOW_LENGTH = 24, 44
# CBC and PuLP stop at 100 characters, and a repeated name still needs room for its number.
_NAME_LENGTH = 88

# Under this kind, a vocabulary holds the word for the blank observation of agents who act first.
BLANK = "blank"
# The kind of what an agent remembers, which takes several words.
WINDOW = "window"


def names_of(blocks: Sequence[Block], vocabulary: Vocabulary) -> list[str]:
    """Each is its block's name and its keys, joined by dots, such as `act.agent0.step2.hear_left.listen`."""
    words = {kind: _legal_words(kind, names) for kind, names in vocabulary.items()}
    return _made_unique([name[:_NAME_LENGTH] for block in blocks for name in _block_names(block, words)], "#")


def _block_names(block: Block, words: Mapping[str, np.ndarray]) -> Iterator[str]:
    keys = block.keys or {f"i@{axis}": index for axis, index in enumerate(np.indices(block.shape, sparse=True))}
    parts = [np.array(block.name, dtype=object)]
    for key, numbers in keys.items():
        kind = key.partition("@")[0]
        # People count steps from 1.
        spelled = _spelled(kind, np.asarray(numbers) + (kind == "step"), words)
        if BLANK in words and key.startswith("observation") and key == kind:
            spelled = np.where(np.equal(keys.get("step", -1), 0), words[BLANK][0], spelled)
        parts.append(spelled)
    return map(".".join, zip(*(np.broadcast_to(part, block.shape).ravel().tolist() for part in parts), strict=True))


def _spelled(kind: str, numbers: np.ndarray, words: Mapping[str, np.ndarray]) -> np.ndarray:
    if kind in words:
        return np.asarray(words[kind][numbers], dtype=object)
    used, position = np.unique(numbers, return_inverse=True)
    return np.asarray(np.array([f"{_stem(kind)}{number}" for number in used], dtype=object)[position], dtype=object)


def _stem(kind: str) -> str:
    return kind.rstrip("0123456789")


def _legal_words(kind: str, names: Sequence[str]) -> np.ndarray:
    words, length = [], _WINDOW_LENGTH if _stem(kind) == WINDOW else _WORD_LENGTH
    for number, name in enumerate(names):
        unaccented = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        word = re.sub("[^A-Za-z0-9]+", "_", unaccented).strip("_")[:length] or str(number)
        words.append(_stem(kind) + word if word.isdecimal() else word)
    return np.array(_made_unique(words, "__"), dtype=object)


def _made_unique(names: list[str], mark: str) -> list[str]:
    """Number the repeats after `mark`, which no name may contain."""
    counts: dict[str, int] = {}
    for position, name in enumerate(names):
        counts[name] = counts.get(name, 0) + 1
        if counts[name] > 1:
            names[position] = f"{name}{mark}{counts[name]}"
    return names
