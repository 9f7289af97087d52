"""The ways in which a log's columns cut its rows into sets that may have shared one action."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product

import numpy as np
import pandas as pd

from lowfold.arrays import Flags, Integers
from lowfold.errors import listed
from lowfold.preprocessing.column_names import Meaning, last_noun, meaning_of
from lowfold.selection.replicates.columns import read_levels

EDGE_COLUMNS = 64
"""Unnamed number columns tried at each end of a table. No site's id sits amid a spectrum."""
MOST_PAIRS = 40
MOST_COMBINED = 24
"""Columns tried as parts of a combination. Each costs a pass over the rows at every step."""
FEWEST_ROWS = 4
"""In the usual level of a partition that was made to fit the actions. Smaller ones fit any."""
LEAST_RISE = 0.03
"""A combination grows by a column only if that adds this much to its agreement."""

_UNITS = (
    "site cluster centre center clinic hospital ward practice facility provider doctor physician"
    " school classroom teacher village community household family store shop outlet market"
    " therapist geo city town county district region country office team plant factory farm"
)
_UNIT_NOUNS = {noun + ending for noun in _UNITS.split() for ending in ("", "id", "no", "num")}
_SPANS = {"": 0, "hour": 1, "day": 24, "week": 168}
_PERIOD_NOUNS = {"period", "wave", "phase", "step", "round", "quarter", "term"}


@dataclass(frozen=True)
class Partition:
    columns: tuple[str, ...]
    levels: Integers
    """From zero, in the order of the values. An empty cell is a level by itself."""
    is_unit: bool = False
    """Whether its name is that of something to which trials assign actions, such as a site."""
    is_label: bool = False
    """Whether its values only name the levels, and so say nothing of a new one."""
    is_time: bool = False
    span: str = ""
    """What a level of a time is, where that is not one value: `day`, for instance."""
    crossed: tuple["Partition", ...] = ()
    """The unit and the period, if the levels are their cells."""

    @cached_property
    def sizes(self) -> Integers:
        return np.bincount(self.levels)

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def description(self) -> str:
        if self.span:
            return f"{self.span} of {listed(self.columns)}"
        is_named = self.is_label or self.is_time or self.crossed
        return listed(self.columns) if is_named else f"the sets that share {listed(self.columns)}"

    def lies_within(self, groups: Integers) -> bool:
        return bool(cells_of(self.levels, groups).max() + 1 == len(self))

    def agreement(self, actions: Integers, chance: float) -> float:
        """Return Cohen's kappa between the actions of two rows of one level."""
        mates, cells = self.sizes[self.levels] - 1, cells_of(self.levels, actions)
        if not (paired := mates > 0).any():
            return 0.0
        alike = (np.bincount(cells)[cells] - 1)[paired] / mates[paired]
        return float((alike.mean() - chance) / (1 - chance))

    def commonest(self, actions: Integers) -> Integers:
        """Return each level's commonest action."""
        cells = cells_of(self.levels, actions)
        order = np.lexsort([np.bincount(cells)[cells], self.levels])
        return np.asarray(actions[order[self.sizes.cumsum() - 1]])


def cells_of(first: Integers, second: Integers) -> Integers:
    """Number the pairs of levels that occur, in order."""
    keys = first * (second.max() + 1) + second
    if keys.max() > 8 * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    return np.asarray((np.bincount(keys) > 0).cumsum()[keys] - 1)


def worth_reading(frame: pd.DataFrame, names: Sequence[str]) -> list[str]:
    kinds = dict(zip(frame.columns.tolist(), (dtype.kind for dtype in frame.dtypes), strict=True))
    return [
        name
        for place, name in enumerate(names)
        if not EDGE_COLUMNS <= place < len(names) - EDGE_COLUMNS
        or kinds[name] not in "fiub"
        or last_noun(name) in _UNIT_NOUNS
    ]


def by_column(name: str, cells: pd.Series, is_group: bool) -> Iterator[Partition]:
    """Yield a column's own levels, and for moments their hours, days and weeks too."""
    noun, meaning = last_noun(name), meaning_of(name)
    if cells.dtype.kind == "M" and cells.count():
        since = (cells - cells.min().floor("D")).dt.total_seconds() / 3600
        finer = len(cells) + 1
        for span, hours in _SPANS.items():
            levels = read_levels(since // hours if hours else since)[0]
            if levels.max() < finer:
                yield Partition((name,), levels, is_group, is_time=True, span=span)
            finer = levels.max()
        return
    is_time = meaning is Meaning.TIME or noun in _PERIOD_NOUNS
    is_unit = is_group or meaning is Meaning.SUBJECT or noun in _UNIT_NOUNS
    is_code = cells.dtype.kind not in "fiub" or is_unit or meaning is not Meaning.UNKNOWN
    yield Partition((name,), read_levels(cells)[0], is_unit, is_code and not is_time, is_time)


def by_runs(time: Partition, commonest: Integers) -> Partition:
    """Join the neighbouring times that had one action, as the days of a week may."""
    runs = np.r_[0, (commonest[1:] != commonest[:-1]).cumsum()]
    return replace(time, levels=runs[time.levels], span="stretch")


def by_unit_and_period(columns: Sequence[Partition]) -> Iterator[Partition]:
    """Yield the cells in which a stepped wedge or a crossover may have assigned the action."""
    units = sorted((c for c in columns if c.is_label), key=lambda c: (not c.is_unit, -len(c)))
    periods = [c for c in columns if c.is_time]
    for unit, period in islice(product(units, periods), MOST_PAIRS):
        levels = cells_of(unit.levels, period.levels)
        if levels.max() + 1 > max(len(unit), len(period)):
            names = unit.columns + period.columns
            yield Partition(names, levels, crossed=(unit, period))


def by_flags(columns: Sequence[Partition], actions: Integers) -> Iterator[Partition]:
    """Yield the levels of a column that arrives as one flag for each, if each has one action."""
    names, levels = list[str](), np.zeros(len(actions), dtype=np.int64)
    for flag in (c for c in columns if len(c) == 2):
        marked: Flags = flag.levels == flag.sizes.argmin()
        if not levels[marked].any() and np.bincount(actions[marked]).max() >= 0.8 * marked.sum():
            names += flag.columns
            levels[marked] = len(names)
    if len(names) > 2:
        yield Partition(tuple(names), levels - levels.min(), is_label=True)


def by_attributes(
    columns: Sequence[Partition], actions: Integers, chance: float
) -> Iterator[Partition]:
    """Yield the sets that a few coarse columns mark out together, as a site's size and region do.

    Columns that describe rows fill most of their combinations, and those of sites leave most empty.
    """
    agreements = [column.agreement(actions, chance) for column in columns]
    order = np.argsort(agreements)[::-1][:MOST_COMBINED]
    if max(agreements, default=0) < LEAST_RISE / 3:
        return
    parts = [columns[i] for i in order]
    joint, reached, combinations = parts[0], max(agreements), len(parts[0])
    while True:
        wider = [
            Partition(joint.columns + part.columns, cells_of(joint.levels, part.levels))
            for part in parts
        ]
        rises = np.array([cells.agreement(actions, chance) for cells in wider]) - reached
        if rises[best := int(rises.argmax())] < LEAST_RISE:
            break
        joint, reached = wider[best], reached + rises[best]
        combinations *= len(parts[best])
    if 2 * len(joint) <= combinations and np.median(joint.sizes) >= FEWEST_ROWS:
        yield joint
