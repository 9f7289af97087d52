"""Splits text in any script into words, and counts its hashed word and character n-grams.

Stored models depend on every hash here.
"""

import re
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import chain, count

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csr_array

from lowfold.arrays import Integers
from lowfold.preprocessing.hashing import hash_rows

N_HASHES = 2**31 - 1
CHARACTERS = (2, 3, 4, 5)
"""The lengths of the character n-grams, which count the space on each side of a word."""
HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"

_IS_HAN = re.compile(f"[{HAN}]").match
_LONG_NUMBER = re.compile(r"\d{5,}")
_UNWRITTEN = re.compile("[\u0640\u064b-\u0652\ufe00-\ufe0f]")
"""Arabic's short vowels and stretches, which most writers leave out, and the styles of emoji."""


class _Spacing(dict[int, str]):
    """What each character becomes so that spaces part the words, worked out when first met.

    A regular expression's words would break at every combining mark, and so at Hindi's vowels.
    """

    def __missing__(self, code: int) -> str:
        character = spaced = chr(code)
        category = unicodedata.category(character)
        if category[0] in "PS" or _IS_HAN(character):
            spaced = f" {character} "
        elif _UNWRITTEN.match(character) or (category == "Cf" and character != "\u200b"):
            spaced = ""
        elif category[0] in "CZ":
            spaced = " "
        self[code] = spaced
        return spaced


_SPACING = _Spacing()


def normalised(text: str) -> str:
    """Return the words and signs, one space apart, in one case and one Unicode form.

    A Chinese character is a word. Numbers as long as a phone's or an order's are all alike.
    """
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(_LONG_NUMBER.sub("00000", folded).translate(_SPACING).split())


@dataclass(frozen=True)
class Counts:
    """The n-grams of a column's different texts. A column of `terms` or `spellings` is a hash.

    A text's character n-grams are `words @ spellings`, which would be ten times their size.
    """

    which: Integers
    """Each cell's text."""
    hashes: Integers
    """Of each text, in rising order, so that its position says nothing of its row's."""
    terms: csr_array
    """(texts, hashes): words, pairs of words, and the whole text."""
    words: csr_array
    """(texts, words)."""
    spellings: csr_array
    """(words, hashes)."""


def count_ngrams(cells: pd.Series) -> Counts:
    """An empty cell is a text with no words."""
    which, given = pd.factorize(cells, use_na_sentinel=False)
    texts = ["" if pd.isna(cell) else normalised(str(cell)) for cell in given.tolist()]
    digests = _integers(int.from_bytes(blake2b(t.encode(), digest_size=6).digest()) for t in texts)
    hashes, firsts, merged = np.unique(digests, return_index=True, return_inverse=True)
    texts = [texts[first] for first in firsts.tolist()]

    numbers: dict[str, int] = defaultdict(count().__next__)
    words = _integers(map(numbers.__getitem__, chain.from_iterable(map(str.split, texts))))
    lengths = _integers(text.count(" ") + bool(text) for text in texts)
    owners = np.repeat(np.arange(len(texts)), lengths)
    singles = _integers(zlib.crc32(word.encode()) for word in numbers)[words] % N_HASHES
    wholes = lengths.nonzero()[0], hashes[lengths > 0] % N_HASHES
    return Counts(
        merged[which],
        hashes,
        _tally([(owners, singles), _runs(owners, singles, 2), wholes], len(texts)),
        _tally([(owners, words)], len(texts), len(numbers)),
        _spellings(list(numbers)),
    )


def _spellings(words: Sequence[str]) -> csr_array:
    padded = "".join(f" {word} " for word in words).encode("utf-32-le")
    characters = np.frombuffer(padded, dtype="<i4").astype(np.int64)
    owners = np.repeat(np.arange(len(words)), _integers(map(len, words)) + 2)
    return _tally([_runs(owners, characters, n) for n in CHARACTERS], len(words))


def _runs(owners: Integers, items: Integers, length: int) -> tuple[Integers, Integers]:
    """Return the owner and the hash of each run of so many items that have one owner."""
    if len(items) < length:
        return owners[:0], items[:0]
    starts = np.flatnonzero(owners[: 1 - length] == owners[length - 1 :])
    runs = sliding_window_view(items, length)
    pieces = np.array_split(starts, len(starts) // 2**16 + 1)
    hashes = np.concatenate([hash_rows(runs[some].astype(np.float64)) for some in pieces])
    return owners[starts], hashes % N_HASHES


def _tally(
    parts: Sequence[tuple[Integers, Integers]], n_rows: int, n_columns: int = N_HASHES
) -> csr_array:
    rows, columns = (np.concatenate(side, dtype=np.int32) for side in zip(*parts, strict=True))
    return csr_array((np.ones(len(rows), np.float32), (rows, columns)), (n_rows, n_columns))


def _integers(values: Iterable[int]) -> Integers:
    return np.fromiter(values, np.int64)
