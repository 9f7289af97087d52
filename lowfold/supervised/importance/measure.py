"""Measures each group's importance, with an interval, on the rows that validation held out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from lowfold.arrays import Integers, spread_rows
from lowfold.control import Control
from lowfold.intervals import Interval
from lowfold.learners.sample import LabelledSample
from lowfold.preprocessing.encoder import Encoder
from lowfold.selection.blend import Blend
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.importance.effects import find_lead, measure_effect
from lowfold.supervised.importance.entries import MOST_ENTRIES, MOST_NAMES, Importance
from lowfold.supervised.importance.groups import ORDERED, ColumnGroup
from lowfold.supervised.importance.layout import ColumnLayout
from lowfold.supervised.importance.rises import Rises
from lowfold.supervised.importance.screening import SCREENING_ROWS, Sensitivity, choose_groups
from lowfold.supervised.importance.swaps import Swaps, ring_donors
from lowfold.supervised.validation import Validation

PREDICTIONS_A_ROW, PREDICTIONS = 12, (4000, 12_000)
"""What the groups share: so many for each of the table's rows, within these bounds."""
SLIDING_PREDICTIONS = 150
"""Where filters slide, so many or one a row: the fit itself filtered each row only once."""
FEWEST_SWAPS, ENOUGH_SWAPS, MOST_SWAPS = 20, 400, 1000
"""For one group. Rows take from several donors only until there are enough."""
MOST_CELLS = 2**20
"""Of one group's swaps, which also bounds the groups that are scored together."""
REPEATED_CELLS = 2**18
"""Past this a row has one donor."""
FEWEST_GROUPS = 5
"""These are measured however late it is."""
MOST_EFFECTS = 4
MOSTLY_SLIDES = 0.5
LOCAL, LOCAL_ALONE = 0.5, 0.02
"""A whole is listed too if its parts hold less of its importance than this, or where the table has
nothing else to set it against, than that."""


@dataclass(frozen=True)
class _Measured:
    group: ColumnGroup
    rise: Interval
    scores: Tensor


def held_out_importance(
    data: EncodedTable,
    layout: ColumnLayout,
    validation: Validation,
    confidence: float,
    control: Control,
) -> list[Importance]:
    blends = [fold.blend for fold in validation.folds]
    if not (is_coarse := _mostly_slide(blends) and not layout.has_only_spectra):
        blends = list(map(_by_place, blends))
    slides = _mostly_slide(blends)
    folds = np.full(len(data.rows), -1)
    for i, fold in enumerate(validation.folds):
        folds[fold.test] = i
    tested = np.flatnonzero(folds >= 0)

    def among(n_rows: int) -> tuple[Integers, Swaps]:
        # Each call of sliding filters has a cost of its own, so they use as few folds as will do.
        last = np.sort(folds[tested])[:n_rows][-1] if slides else len(blends)
        pool = tested[folds[tested] <= last]
        which = pool[spread_rows(len(pool), n_rows).numpy()]
        return which, Swaps(data.rows[which], blends, folds[which])

    candidates = choose_groups(layout, layout.wholes(is_coarse), among(SCREENING_ROWS)[1])
    groups = [each for group in candidates.groups for each in (group, *group.parts)]
    n_swaps = _n_swaps(data, len(tested), len(groups), slides)
    which, swaps = among(n_swaps)
    n_swaps = min(n_swaps, REPEATED_CELLS // data.rows.shape[1])
    n_donors = max(min(n_swaps // len(which), (len(which) - 1) // 2), 1)
    donors = ring_donors(len(which), n_donors, control.random("importance"))
    # The likeliest of many look better than they are (Benjamini and Yekutieli, 2005).
    level = 1 - (1 - confidence) * len(groups) / (len(groups) + candidates.n_passed_over)
    rises = Rises(data, which, swaps.before, donors, level, validation.instability is not None)
    measured = {
        group: _Measured(group, rises.mean(scores), scores)
        for group, scores in _swapped(swaps, groups, donors, control)
    }
    listed = [each for each in measured.values() if _is_listed(each, measured)]
    listed.sort(key=lambda each: -each.rise.estimate)
    entries = []
    for rank, each in enumerate(listed[:MOST_ENTRIES]):
        is_dear = slides and each.group.kind in ORDERED
        drawn = rank < MOST_EFFECTS and _is_clear(each.rise) and not (is_dear or control.late())
        entries.append(_entry(data, swaps, donors, each, drawn))
    return entries


def leading_column(blend: Blend, encoder: Encoder, sample: LabelledSample, control: Control) -> str:
    """Return the one column without which the blend does worst on the sample."""
    sample = sample.at_most(
        max(min(MOST_CELLS // sample.rows.shape[1], ENOUGH_SWAPS), FEWEST_SWAPS)
    )
    layout = ColumnLayout(encoder, sample.rows)
    swaps = Swaps(sample.rows.cpu(), [blend], np.zeros(len(sample), dtype=np.int64))
    likeliest = Sensitivity(layout, swaps).likeliest(np.arange(len(encoder.columns)), MOST_ENTRIES)
    groups = [layout.cluster(column) for column in likeliest[:, None]]
    donors = ring_donors(len(sample), 1, control.random("importance"))
    losses: dict[str, float] = {
        encoder.columns[group.columns[0]]: float(sample.losses(scores[0].to(sample.rows)).mean())
        for group, scores in _swapped(swaps, groups, donors, control)
    }
    return max(losses, key=losses.__getitem__)


def _mostly_slide(blends: Sequence[Blend]) -> bool:
    shares = [sum(p.share for p in blend.components if p.transform.slides) for blend in blends]
    return bool(np.mean(shares) >= MOSTLY_SLIDES)


def _by_place(blend: Blend) -> Blend:
    """Filters that slide are dear, so any other parts stand for them."""
    kept = [not part.transform.slides for part in blend.components]
    return blend.only(kept) if any(kept) else blend


def _n_swaps(data: EncodedTable, n_tested: int, n_groups: int, slides: bool) -> int:
    n_rows, width = data.rows.shape
    budget = int(np.clip(PREDICTIONS_A_ROW * n_rows, *PREDICTIONS))
    if slides:
        budget = min(max(n_rows, SLIDING_PREDICTIONS), budget)
    most = min(max(n_tested, ENOUGH_SWAPS), MOST_SWAPS, max(MOST_CELLS // width, SCREENING_ROWS))
    return min(max(budget // n_groups, FEWEST_SWAPS), most)


def _swapped(
    swaps: Swaps, groups: Sequence[ColumnGroup], donors: Integers, control: Control
) -> Iterator[tuple[ColumnGroup, Tensor]]:
    """Yield (donors, rows, outputs) of scores for each group, while there is time."""
    takers, givers = np.tile(np.arange(donors.shape[1]), len(donors)), donors.ravel()
    step = max(2 * MOST_CELLS // (donors.size * swaps.rows.shape[1]), 1)
    step = min(step, max(2 * PREDICTIONS[0] // donors.size, 1))
    for start in range(0, len(groups), step):
        if start >= FEWEST_GROUPS and control.late():
            return
        some = groups[start : start + step]
        after = swaps.after([(group, takers, givers) for group in some])
        for group, scores in zip(some, after, strict=True):
            yield group, scores.unflatten(0, donors.shape)


def _is_listed(whole: _Measured, measured: dict[ColumnGroup, _Measured]) -> bool:
    """Parts show only local shape, so they all miss a level or a slope that the model reads."""
    parts = [max(measured[part].rise.estimate, 0) for part in whole.group.parts if part in measured]
    if not parts:
        return True
    share = LOCAL if len(measured) > len(parts) + 1 else LOCAL_ALONE
    return _is_clear(whole.rise) and sum(parts) < share * whole.rise.estimate


def _is_clear(rise: Interval) -> bool:
    return rise.lower is not None and rise.lower > 0


def _entry(
    data: EncodedTable, swaps: Swaps, donors: Integers, measured: _Measured, with_effect: bool
) -> Importance:
    group, rise, names = measured.group, measured.rise, data.encoder.columns
    moved = group.movable(swaps.rows)
    changes = data.means(measured.scores) - data.means(swaps.before)
    lead = find_lead(data, group, (moved[donors] - moved).flatten(0, 1), changes.flatten(0, 1))
    n_columns = len(group.columns)
    named = np.linspace(0, n_columns - 1, min(n_columns, MOST_NAMES)).round().astype(int)
    return Importance(
        names[lead.column],
        rise.estimate,
        rise.lower,
        rise.upper,
        group.kind,
        [names[column] for column in group.columns[named]],
        n_columns,
        group.region,
        measure_effect(data, swaps, group, lead) if with_effect else None,
    )
