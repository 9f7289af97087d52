"""Columns of words: the length of their texts, and how many of them have each common word.

A text's dense inputs would not do, since their axes fit the training texts better than fresh ones.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Floats, Integers, spread_rows
from lowfold.drift import words
from lowfold.drift.evidence import Evidence, TwoSamples
from lowfold.errors import quoted
from lowfold.preprocessing.ngrams import Counts, count_ngrams, normalised
from lowfold.preprocessing.texts import Text
from lowfold.preprocessing.tf_idf import FEWEST_TEXTS
from lowfold.storage import stored

MOST_TEXTS = 2000
"""More would cost time, and show only changes that are too small to matter."""
MOST_TERMS = 256
MOST_NAMED = 20
"""Terms that are tried for one to name. Only a single word that the batch has can be."""
UNFAMILIAR = 0.03
"""The share of fresh texts that may be mostly of unknown words. The training texts cannot say."""


@stored("text_summary")
class TextSummary:
    n_texts: int
    length: float
    length_variance: float
    """Both are of the logarithm of one more than a text's words."""
    terms: Tensor
    """The hashes of the commonest words and pairs, all of which the encoder has too, in order."""
    shares: Tensor
    """Of the texts that have each."""
    rarer: float
    """No other term had a larger share."""


def summarise_text(text: Text, cells: pd.Series) -> TextSummary:
    """`cells` are those that are not empty."""
    counts = count_ngrams(cells := _some(cells))
    (terms, shares), lengths = _term_shares(counts), _lengths(counts)
    storable = np.isin(terms, text.tf_idf.terms.hashes.numpy())
    kept = np.sort(np.argsort(-shares * storable, kind="stable")[: min(MOST_TERMS, storable.sum())])
    rarer = np.delete(shares, kept).max(initial=min(FEWEST_TEXTS / len(cells), 1))
    stored_terms = torch.from_numpy(terms[kept]).int(), torch.from_numpy(shares[kept]).float()
    return TextSummary(
        len(cells), float(lengths.mean()), float(lengths.var()), *stored_terms, float(rarer)
    )


def compare_text(
    text: Text, before: TextSummary | None, cells: pd.Series, test: TwoSamples
) -> tuple[Evidence, list[str]]:
    """`cells` are those that are not empty."""
    counts, told = count_ngrams(cells := _some(cells)), []
    test = replace(test.split(3), n_batch=test.n_batch.clip(max=len(cells)))
    share = np.full((1, 1), text.unfamiliar(counts).mean())
    evidence = test.shares(np.full((1, 1), UNFAMILIAR), share).where(share > UNFAMILIAR)
    if evidence.drifted.item():
        foreign = words.percent(share.item()).capitalize()
        told.append(f"{foreign} of texts are mostly of words that training never saw.")
    if before is None:
        return evidence, told

    test, lengths = (
        replace(test, n_training=test.n_training.clip(max=before.n_texts)),
        _lengths(counts),
    )
    figures = lengths.mean() - before.length, before.length_variance, lengths.var()
    longer = test.means(*(np.full((1, 1), figure) for figure in figures))
    if longer.drifted.item():
        typical = np.expm1([before.length, lengths.mean()])
        told.append(words.moved("The number of words in a typical text", *typical))
    terms, was, now = _aligned(before, counts)
    by_term = test.shares(was[None], now[None])
    if by_term.drifted.any():
        drifted = np.flatnonzero(by_term.drifted[0])
        worst = drifted[np.argsort(-by_term.distance[0, drifted])][:MOST_NAMED]
        told.append(_of_words(before, cells, counts, terms[worst], was[worst], now[worst]))
    return evidence | longer | by_term.strongest(), told


def _aligned(before: TextSummary, counts: Counts) -> tuple[Integers, Floats, Floats]:
    """Return the terms that are common in either sample, and their shares in each."""
    met, shares = _term_shares(counts)
    terms = np.union1d(before.terms.numpy(), met[shares > before.rarer])
    was = pd.Series(before.shares.double().numpy(), before.terms.numpy())
    now = pd.Series(shares, met).reindex(terms, fill_value=0.0)
    return (
        terms,
        was.reindex(terms, fill_value=before.rarer).to_numpy(),
        np.asarray(now, np.float64),
    )


def _of_words(
    before: TextSummary, cells: pd.Series, counts: Counts, terms: Integers, was: Floats, now: Floats
) -> str:
    for term, usual, share in zip(terms, was, now, strict=True):
        if word := _word_of(term, cells, counts):
            bound = "" if term in before.terms.numpy() else "at most "
            return (
                f"The word {quoted(word)} is in {words.percent(share)} of texts, against "
                f"{bound}{words.percent(usual)} in training."
            )
    return "Some words or phrases are much rarer or commoner than in training."


def _word_of(term: int, cells: pd.Series, counts: Counts) -> str | None:
    """Find a term's spelling in a text that has it."""

    def having(among: Counts) -> Integers:
        places = np.flatnonzero(among.terms.indices == term)
        texts = np.searchsorted(among.terms.indptr, places, side="right") - 1
        return np.flatnonzero(np.isin(among.which, texts))

    if not len(rows := having(counts)):
        return None
    spellings = normalised(str(cells.iloc[rows[0]])).split()
    return next((spellings[i] for i in having(count_ngrams(pd.Series(spellings)))), None)


def _some(cells: pd.Series) -> pd.Series:
    return cells.iloc[spread_rows(len(cells), MOST_TEXTS).numpy()]


def _term_shares(counts: Counts) -> tuple[Integers, Floats]:
    terms, n_having = np.unique(counts.terms[counts.which].indices, return_counts=True)
    return terms.astype(np.int64), n_having / len(counts.which)


def _lengths(counts: Counts) -> Floats:
    return np.asarray(np.log1p(counts.words.sum(1), dtype=np.float64)[counts.which])
