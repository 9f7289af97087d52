"""Category columns, and the matching of a cell to the level that it means."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.spelling import month_start
from lowfold.storage import stored

EMPTY = -1
UNSEEN = -2

MOST_FLAGS = 256
"""Levels of one column that get an input of their own; each costs as much as a number column."""
MOST_CODE_FLAGS, MOST_CODE_CELLS = 2048, 2**25
"""Codes whose own effects were found in the rows get more, as far as so many cells allow."""

SAME_CODE = 1e-6
"""Codes are whole numbers, or times of day whose hours may be rounded either way."""
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.|,(?![0-9]{3}$))[0-9]+")
_ISO_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


class Levels:
    """Finds cells among known values. 1, "1" and 1.0 match, unless the values tell such apart."""

    def __init__(self, values: Sequence[object]) -> None:
        self._exact = {str(value): i for i, value in enumerate(values)}
        self._loose = {_meaning(text): i for text, i in reversed(self._exact.items())}
        self._spelling_counts = any(
            (short := _shortest(text)) != text and short in self._exact for text in self._exact
        )

    def find(self, cells: pd.Series) -> Integers:
        """Return each cell's position among the values, or `EMPTY` or `UNSEEN`."""
        codes, distinct = pd.factorize(cells)
        positions = [self._position(str(cell)) for cell in distinct]
        return np.array([*positions, EMPTY], dtype=np.int64)[codes]

    def _position(self, text: str) -> int:
        if text in self._exact:
            return self._exact[text]
        if (short := _shortest(text)) != text and self._spelling_counts:
            return UNSEEN  # Where 250.1 and 250.10 are two codes, so are 401.9 and 401.90.
        return self._exact.get(short, self._loose.get(_meaning(short), UNSEEN))


def _shortest(text: str) -> str:
    """Write a decimal with a point and no trailing zeros."""
    return text.replace(",", ".").rstrip("0").rstrip(".") if _DECIMAL.fullmatch(text) else text


def _meaning(text: str) -> Decimal | datetime | str:
    if moment := _moment(text):
        return moment
    try:
        number = Decimal(text)
    except InvalidOperation:
        return text.lower() if text.lower() in ("true", "false") else text.strip()
    return number if number.is_finite() else text


def _moment(text: str) -> datetime | None:
    """A date that was stored as one comes back respelt: 2020-01 as 2020-01-01, and in UTC."""
    if not _ISO_DAY.match(text):
        return month_start(text)
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return None


@stored("category")
class Category:
    """One input for each common level, and one for an empty cell if training had any."""

    name: str
    levels: tuple[str, ...]
    """Every level seen, commonest first."""
    n_common: int
    has_empty: bool

    @property
    def width(self) -> int:
        return self.n_common + self.has_empty

    @cached_property
    def known(self) -> Levels:
        return Levels(self.levels)

    def codes(self, cells: pd.Series) -> Integers:
        return self.known.find(cells) if self.levels else np.where(cells.isna(), EMPTY, UNSEEN)

    def inputs(self, codes: Integers) -> Integers:
        """Return the input that each cell switches on, or -1 for none."""
        common = np.where((codes >= 0) & (codes < self.n_common), codes, -1)
        return np.where((codes == EMPTY) & self.has_empty, self.n_common, common)


def fit_category(name: str, cells: pd.Series, *, keep_levels: bool = True) -> Category:
    counts = (
        cells.iloc[: None if keep_levels else 0].dropna().astype(str).value_counts().sort_index()
    )
    counts = counts.sort_values(ascending=False, kind="stable")
    n_common = min(int((counts >= 2).sum()), MOST_FLAGS)
    return Category(name, tuple(counts.index), n_common, bool(cells.isna().any()))


@stored("number_category")
class NumberCategory:
    """A number column that holds codes, with one further input for each common one."""

    column: int
    """Its position among the number columns."""
    levels: Tensor
    """The codes that have an input, in order."""

    def inputs(self, cells: Floats) -> Integers:
        """Return the input that each cell switches on, or -1 for none."""
        levels = self.levels.numpy()
        nearest = np.searchsorted(levels, cells - SAME_CODE).clip(max=len(levels) - 1)
        return np.where(np.abs(levels[nearest] - cells) < SAME_CODE, nearest, -1)


def fit_number_category(column: int, cells: Floats) -> NumberCategory:
    levels, counts = np.unique(cells[np.isfinite(cells)], return_counts=True)
    most = min(max(MOST_CODE_CELLS // len(cells), MOST_FLAGS), MOST_CODE_FLAGS)
    common = np.argsort(-counts, kind="stable")[: min(int((counts >= 2).sum()), most)]
    return NumberCategory(column, torch.from_numpy(np.sort(levels[common])))
