"""What a user is told of cells unlike any that training saw."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from lowfold.arrays import Floats
from lowfold.errors import Notice, listed
from lowfold.preprocessing.categories import UNSEEN, Category, NumberCategory
from lowfold.preprocessing.cells import row_pieces
from lowfold.preprocessing.clocks import clock_hours
from lowfold.preprocessing.ngrams import count_ngrams
from lowfold.preprocessing.texts import Text
from lowfold.spelling import number_text

TEXT_ROWS = 20_000
"""Texts whose n-grams are counted at once."""


def unseen_levels(frame: pd.DataFrame, categories: Sequence[Category]) -> Iterator[Notice]:
    for category in categories:
        cells = frame[category.name]
        if category.levels and (new := category.known.find(cells) == UNSEEN).any():
            yield Notice(
                "unseen_category",
                f'Column "{category.name}" has {listed(cells[new].unique())}, which training never '
                f"saw, in {new.sum()} of the rows. Their predictions rest on the other columns.",
            )


def unseen_words(frame: pd.DataFrame, texts: Sequence[Text]) -> Iterator[Notice]:
    for text in texts:
        pieces = (part[text.name] for _, part in row_pieces(frame[[text.name]], TEXT_ROWS))
        if n_rows := sum(text.unfamiliar(count_ngrams(cells)).sum() for cells in pieces):
            yield Notice(
                "unseen_words",
                f'Column "{text.name}" has mostly words that training never saw in {n_rows} of '
                "the rows, as in another language. Those rows are off the manifold.",
            )


def unseen_codes(given: pd.Series, cells: Floats, code: NumberCategory) -> Iterator[Notice]:
    """`cells` is the column that was `given`, as numbers."""
    if len(new := given[np.isfinite(cells) & (code.inputs(cells) < 0)]):
        texts = (number_text(c) if isinstance(c, float) else c for c in new.unique().tolist())
        yield Notice(
            "unseen_category",
            f'Column "{given.name}" has {listed(texts)}, which training saw seldom or never, in '
            f"{len(new)} of the rows. Their predictions rest on nearby values and on the other "
            "columns.",
        )


def unread_times(name: str, cells: pd.Series, digits: int) -> Iterator[Notice]:
    unread = cells[cells.notna() & np.isnan(clock_hours(cells, digits))]
    # A word such as "closed" is an empty cell, as in training.
    if len(unread := unread[unread.astype(str).str.contains("[0-9]")]):
        yield Notice(
            "unread_times",
            f'Column "{name}" has {listed(unread.unique())} in {len(unread)} of the rows, which '
            "is not a time of day like 13:05 and is read as an empty cell.",
        )


def unseen_gaps(
    frame: pd.DataFrame, numbers: Sequence[str], categories: Sequence[Category]
) -> Iterator[Notice]:
    """`numbers` are the number columns that have empty cells here, and had none in training."""
    if numbers:
        yield Notice(
            "unseen_empty",
            f"{_are(numbers)} empty or infinite in some rows, which training never saw. "
            "Such cells are inferred from the rest of the row, and no interval allows for that "
            "unless the row is mostly empty.",
        )
    if names := [c.name for c in categories if not c.has_empty and frame[c.name].hasnans]:
        yield Notice(
            "unseen_empty",
            f"{_are(names)} empty in some rows, which training never saw. Their "
            "predictions rest on the other columns.",
        )


def _are(names: Sequence[str]) -> str:
    return f"{listed(names)} {'are' if len(names) > 1 else 'is'}"
