"""Categories, and numbers that are codes: their summaries, and how a batch differs from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.drift import words
from lowfold.drift.dependence import ASSUMED_REPLICATES, category_scores, group_correlations
from lowfold.drift.evidence import Evidence, TwoSamples
from lowfold.errors import listed, quoted
from lowfold.preprocessing.categories import EMPTY, UNSEEN
from lowfold.preprocessing.encoder import Encoder
from lowfold.spelling import MONTHS, number_text
from lowfold.storage import stored

EXPECTED_ROWS = 5
"""Levels that the smaller sample would have fewer times than this are compared as one."""
FEW_LEVELS = 10
"""Without summaries, a column with more may have a long tail."""
NEW_CATEGORIES = "New category", "New categories"
NEW_CODES = "New or rare code", "New or rare codes"


@stored("level_summary")
class LevelSummary:
    shares: Tensor
    """Of the cells that are not empty, for each of the encoder's levels. NaN if not known."""
    empty: float | None
    novel: float
    """The share of fresh cells that should have none of those levels (Good and Turing)."""
    correlation: float
    """Within groups of rows."""


@dataclass(frozen=True)
class LevelCells:
    name: str
    levels: Sequence[str]
    codes: Integers
    """Each cell's position among the levels, or `EMPTY` or `UNSEEN`."""
    given: pd.Series
    is_code: bool
    """A number must have had two rows to become a level."""

    @property
    def shares(self) -> Floats:
        counts = np.bincount(self.codes[self.codes >= 0], minlength=len(self.levels))
        return counts / max(int((self.codes != EMPTY).sum()), 1)

    @cached_property
    def new_values(self) -> "pd.Series[int]":
        """Their counts, commonest first."""
        counts: pd.Series[int] = self.given[self.codes == UNSEEN].value_counts()
        return counts.head(int((counts > 0).sum()))

    def share(self, code: int) -> float:
        return float(np.mean(self.codes == code))


def read_levels(encoder: Encoder, frame: pd.DataFrame) -> Iterator[LevelCells]:
    """Yield the categories, and then the codes."""
    for category in encoder.categories:
        given = frame[category.name]
        yield LevelCells(category.name, category.levels, category.codes(given), given, False)
    for code in encoder.codes:
        name = encoder.numbers[code.column]
        cells = encoder.cells(frame, [name])[:, 0]
        found = code.inputs(cells)
        codes = np.where(np.isfinite(cells), np.where(found < 0, UNSEEN, found), EMPTY)
        spell = words.time_of_day if name in encoder.clocks else number_text
        yield LevelCells(name, list(map(spell, code.levels.tolist())), codes, frame[name], True)


def summarise_levels(cells: LevelCells, groups: Integers, some: Integers) -> LevelSummary:
    """`some` are the rows that the correlation is measured on."""
    known = cells.codes >= 0
    codes, width = cells.codes[known], int(groups.max()) + 1
    pairs, sizes = np.unique(codes * width + groups[known], return_counts=True)
    # A fresh group's level is unknown about as often as one's is without that group.
    lone = sizes[np.bincount(codes)[pairs // width] - sizes <= cells.is_code].sum()
    novel = (lone + (cells.codes == UNSEEN).sum()) / max((cells.codes != EMPTY).sum(), 1)
    scores = category_scores(pd.Series(cells.codes[some]))
    correlation = group_correlations(scores, groups[some]).max()
    shares = torch.from_numpy(cells.shares).float()
    return LevelSummary(shares, cells.share(EMPTY), float(novel), float(correlation))


def compare_levels(
    before: LevelSummary, cells: LevelCells, test: TwoSamples
) -> tuple[Evidence, list[str]]:
    """Return the evidence, and sentences for what there is to say."""
    empty, one = cells.share(EMPTY), partial(np.full, (1, 1))
    was_empty = np.nan if before.empty is None else before.empty
    evidence = test.shares(one(was_empty), one(empty))
    is_told = evidence.drifted.any() or (empty and not was_empty)
    told = [words.empty_cells(was_empty, empty)] if is_told else []
    if empty == 1 or not cells.levels:
        return evidence, told

    test = test.among(1 - (before.empty or 0), 1 - empty)
    novel = cells.share(UNSEEN) / (1 - empty)
    if novel and len(cells.levels) > FEW_LEVELS and before.shares.isnan().any():
        # Rows in groups leave a long tail with no level seen once, so only one new level can tell.
        novel = cells.new_values.iloc[0] / (cells.codes != EMPTY).sum()
        test = test.among(1, 1 / ASSUMED_REPLICATES)
    # The estimate of Good and Turing varies about twice as much as a count of that size.
    newer = test.among(0.5 if before.novel else 1, 1).shares(one(before.novel), one(novel))
    if novel:
        told.append(_of_new_levels(cells, before.novel))
    evidence |= newer.where(one(novel > before.novel))
    if all(level.lower() in MONTHS for level in cells.levels):
        return evidence, [*told, "It runs with time, so its shares are not counted as drift."]
    shares, now, test = before.shares.double().numpy(), cells.shares, test.split(2)
    singly, together = test.shares(shares[None], now[None]), _compare_mix(shares, now, test)
    known = singly.strongest() | together
    # New levels take a little from every known one, which needs no sentence.
    is_explained = newer.drifted.any() and singly.distance.max() < newer.distance.item() / 2
    if known.drifted.any() and not is_explained:
        told += _of_levels(cells.levels, shares, now, singly)
    return evidence | known, told


def _compare_mix(before: Floats, now: Floats, test: TwoSamples) -> Evidence:
    n, m = test.n_training.item(), test.n_batch.item()
    # Chosen by both samples. By the training rows alone, their lucky levels would all fall.
    common = (n * before + m * now) / (n + m) * min(n, m) >= EXPECTED_ROWS
    mixes = (np.r_[s[common], max(1 - s[common].sum(), 0)][None] for s in (before, now))
    return test.mixes(*mixes)


def _of_levels(levels: Sequence[str], before: Floats, now: Floats, singly: Evidence) -> list[str]:
    strength = singly.distance[0] + np.pi * singly.drifted[0] + 1e-3 * abs(now - before)
    gained, lost = (int(np.argmax(strength * side)) for side in (now > before, now < before))
    told = sorted({gained, lost}, key=lambda i: -strength[i])
    return [
        f"{quoted(levels[i])} is in {words.percent(now[i])} of cells, {words.against(before[i])}."
        for i in told
        if strength[i] >= strength.max() / 2 and (len(levels) > 2 or i == told[0])
    ]


def _of_new_levels(cells: LevelCells, usual: float) -> str:
    counts = cells.new_values
    values = listed(number_text(v) if isinstance(v, float) else v for v in counts.index)
    one, several = NEW_CODES if cells.is_code else NEW_CATEGORIES
    subject = f"{one} {values} is" if len(counts) == 1 else f"{several} {values} are"
    share = words.percent(counts.sum() / (cells.codes != EMPTY).sum())
    expected = f", where about {words.percent(usual)} would be usual" if usual else ""
    return f"{subject} in {share} of cells{expected}."
