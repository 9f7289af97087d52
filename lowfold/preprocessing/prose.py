"""Tells columns of words from categories, ids and codes, and from people's names and addresses."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import filterfalse

import numpy as np
import pandas as pd

from lowfold.preprocessing.categories import Category
from lowfold.preprocessing.headers import Header, header_of
from lowfold.preprocessing.identifier_kinds import are_addresses, some_values
from lowfold.preprocessing.ngrams import HAN
from lowfold.preprocessing.personal_names import are_personal_names

FEW_PHRASES = 20
"""Up to so many different phrases that repeat are a category, unless most are sentences."""
FEW_SINGLES = 8
SENTENCE_WORDS = 5
PHRASE_WORDS = 1.5
"""On average."""
NEW_SHARE = 0.1
"""Shorter phrases are text once this share of the rows have one that no other has. About as many
fresh rows would be no known level."""
SHARED_WORDS = 0.1
"""The share of the words that must be in two of the values. Those of codes never are."""
JUDGED_CHARACTERS = 300
NAME_WORDS, ADDRESS_WORDS = 5, 12
LOWER_WORDS = 4
"""Values with so many words in lower case are neither."""

_PARTS = re.compile(r"[\s,;|]+")
_UNSPACED = "\u0e00-\u0eff\u0f40-\u0fbc\u1000-\u109f\u1780-\u17d3"
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
_UNSPACED_WORD = re.compile(f"[{HAN}\u3041-\u30ff]{{1,2}}|[{_UNSPACED}]{{1,4}}|[{_EMOJI}]")
"""About a word of Chinese or Japanese, or of Thai, Lao, Tibetan, Burmese or Khmer."""
_WORD = re.compile(r"\W*([^\W\d_]{2,}(?:['\u2019-][^\W\d_]+){0,2}|[aiI](?=$))\W*")
_NUMBERED_WORD = re.compile(r"[a-z]+_?\d+")
"""One of these is a code. Many are a text whose words were replaced, or a list of tags."""
_OF_PEOPLE = (Header.NAME, Header.NAME_PART, Header.PERSON, Header.STAFF)


def find_texts(
    frame: pd.DataFrame,
    features: Sequence[str],
    named: Collection[str],
    categorical: Collection[str],
) -> tuple[str, ...]:
    """Return the columns to read as words. Names and addresses are among them only if `named`."""
    kinds = dict(zip(frame.columns.tolist(), (dtype.kind for dtype in frame.dtypes), strict=True))
    return tuple(
        name
        for name in features
        if kinds[name] not in "fiubM" and name not in categorical
        if _is_text(name, frame[name], name in named)
    )


def _is_sentence(text: str) -> bool:
    return not (text.isascii() and text.count(" ") < 2) and len(_words(text)) >= SENTENCE_WORDS


def without_rare_sentences(category: Category) -> Category:
    """Forget the sentences among labels that are too rare to have an input, as under "Other"."""
    common, rare = category.levels[: category.n_common], category.levels[category.n_common :]
    return replace(category, levels=(*common, *filterfalse(_is_sentence, rare)))


def _is_text(name: str, cells: pd.Series, is_named: bool) -> bool:
    counts = cells.dropna().astype(str).value_counts(sort=False)
    n_singles = int((counts == 1).sum())
    if len(counts) <= FEW_PHRASES and n_singles <= FEW_SINGLES:
        return 2 * sum(map(_is_sentence, counts.index)) > len(counts)
    values = [value[:JUDGED_CHARACTERS] for value in some_values(counts.index.tolist())]
    words = [_words(value) for value in values]
    lengths = np.array([len(some) for some in words])
    are_sentences = np.mean(lengths >= SENTENCE_WORDS) >= 1 / 3
    are_phrases = lengths.mean() >= PHRASE_WORDS and n_singles > NEW_SHARE * counts.sum()
    # "Order number 1234" is an id, whose words never change. A heading may be all that was judged.
    n_wordings = len(set(map(tuple, words)))
    if n_wordings <= min(1 if are_sentences else FEW_PHRASES, len(set(values)) // 2):
        return False
    having = Counter(word for some in words for word in set(some))
    is_shared = sum(n for n in having.values() if n > 1) >= SHARED_WORDS * having.total()
    if not ((are_sentences or are_phrases) and is_shared):
        return False
    return is_named or not _is_personal(header_of(name), values, float(np.median(lengths)))


def _is_personal(header: Header, values: Sequence[str], n_words: float) -> bool:
    """A model of these would learn who somebody is or where they live, and hold their hashes."""
    if header is Header.ADDRESS:
        return n_words <= ADDRESS_WORDS
    n_lower = np.array([sum(word.islower() for word in value.split()) for value in values])
    # "2 bedroom flat near the park" starts as an address does, and "können" ends as names do.
    if np.median(n_lower) >= LOWER_WORDS:
        return False
    if n_words <= ADDRESS_WORDS and are_addresses(values):
        return True
    # Products have a "name" too, with digits in it or words in lower case.
    is_proper = np.mean((n_lower == 0) & [not re.search(r"\d", value) for value in values]) > 0.9
    is_headed = header in _OF_PEOPLE and is_proper and n_words < NAME_WORDS - 1
    return bool(is_headed or (n_words <= NAME_WORDS and are_personal_names(values)))


def _words(text: str) -> list[str]:
    """Return what stands between spaces and is all letters, which no code or web address is."""
    text = unicodedata.normalize("NFKC", text[:JUDGED_CHARACTERS]).casefold()
    unspaced: list[str] = []
    if not text.isascii():
        unspaced, text = _UNSPACED_WORD.findall(text), _UNSPACED_WORD.sub(" ", text)
        text = "".join("m" if unicodedata.category(c)[0] == "M" else c for c in text)
    parts = _PARTS.split(text)
    numbered = list(filter(_NUMBERED_WORD.fullmatch, parts))
    words = [*unspaced, *(m[1] for m in map(_WORD.fullmatch, parts) if m)]
    return words + numbered if len(numbered) >= SENTENCE_WORDS else words
