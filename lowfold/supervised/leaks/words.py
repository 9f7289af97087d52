"""Texts that spell out their row's class, as a note written after the outcome does."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lowfold.errors import quoted
from lowfold.preprocessing.ngrams import normalised
from lowfold.supervised.leaks.marks import Classes
from lowfold.supervised.leaks.sample import Leak, LeakSample

SPELT = 0.9
"""The share of the rows that must name their own class. A customer who asks about a refund often
says "refund", but not so often."""
FEWEST_ROWS = 30
READ_CHARACTERS = 2000


def word_leaks(frame: pd.DataFrame, sample: LeakSample, classes: Classes) -> Iterator[Leak]:
    data = sample.data
    for text in data.encoder.texts:
        cells = frame[text.name].iloc[data.positions[sample.at]]
        filled = cells.notna().to_numpy()
        if filled.sum() < FEWEST_ROWS:
            continue
        labels = np.array([_spaced(phrase.strip('"')) for phrase in classes.phrases])
        words = [_spaced(str(cell)[:READ_CHARACTERS]) for cell in cells[filled].tolist()]
        own = classes.codes[filled]
        other = (own + 1 + np.arange(len(own)) % max(len(labels) - 1, 1)) % len(labels)
        # "not spam" has "spam" in it, and still names only its own class.
        named = [
            label in said and (rival not in said or rival in label)
            for said, label, rival in zip(words, labels[own], labels[other], strict=True)
        ]
        if np.mean(named) >= SPELT:
            yield Leak(text.name, f"names the class of {quoted(classes.target)} in its words")


def _spaced(text: str) -> str:
    return f" {normalised(text.replace('_', ' '))} "
