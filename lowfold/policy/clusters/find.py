"""Notices that an action was given to whole sites or days at a time, and not row by row.

Rows of one cluster share more than their action, so the log holds only as many comparisons as it
has clusters.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lowfold.arrays import Integers, spread_rows
from lowfold.errors import listed
from lowfold.policy.clusters import partitions
from lowfold.policy.clusters.groups import FEWEST_CLUSTERS, Clusters, arms_of
from lowfold.policy.clusters.partitions import Partition, cells_of
from lowfold.policy.roles import LogRoles
from lowfold.preprocessing.column_names import last_noun
from lowfold.preprocessing.targets import labelled
from lowfold.selection.replicates.columns import read_levels
from lowfold.selection.splits import find_groups

FEWEST_UNNAMED = 8
"""With fewer levels, a column is a kind of row unless its name is that of a site or the like."""
LEAST_AGREEMENT = (0.85, 0.7, 0.55)
"""Kappa within clusters: that of about 4, 8 and 13% of rows crossing over. It takes less where the
name is that of a site, and less again where no propensity could have been learnt from the column.
Less still would catch sites that merely differ in how often they treat."""
LEAST_DEVIATIONS = 6.0
"""How far the agreement must be from chance, as hundreds of partitions are tried."""
ALIKE = 0.08
"""Agreements this close differ by the luck of which rows crossed over."""
BY_CHANCE = 0.01
"""A coarser column is the level of assignment if luck would leave it unmixed less often."""
SCREENED_ROWS = 20_000
MOST_RULE_CHANGES = 0.25
"""Along a number, a rule changes its action at most this often, as a share of chance."""


def find_clusters(frame: pd.DataFrame, roles: LogRoles) -> Clusters | None:
    """Look among the features, the `group`, and the columns that have no role."""
    acted = labelled(frame, [roles.action])
    frame = frame if acted.all() else frame[acted]
    if frame[roles.action].nunique() < 2:
        return None
    taken = roles.columns
    names = [
        *partitions.worth_reading(frame, roles.features),
        *partitions.worth_reading(frame, [name for name in frame.columns if name not in taken]),
        *([roles.group] if roles.group and roles.group not in roles.features else []),
    ]
    if len(frame) > SCREENED_ROWS:
        some = frame.iloc[spread_rows(len(frame), SCREENED_ROWS).numpy()]
        if not (suspects := _ClusterSearch(some, roles, names).suspects()):
            return None
        names = [name for name in names if name in suspects or name == roles.group]
    return _ClusterSearch(frame, roles, names).clusters()


class _ClusterSearch:
    """Judges partitions of a log's rows by how the action falls in them."""

    def __init__(self, frame: pd.DataFrame, roles: LogRoles, names: list[str]) -> None:
        self.frame, self.roles = frame, roles
        self.actions = read_levels(frame[roles.action])[0]
        self.arms = arms_of(frame[roles.action], roles.continuous)
        self.chance = _chance(self.actions)
        if isinstance(roles.propensity, str) and not roles.continuous:
            # Rows that were each drawn with a high probability agree as often as it says.
            self.chance = min(max(self.chance, frame[roles.propensity].mean()), 1 - 1e-9)
        self.columns = [
            partition
            for name in names
            for partition in partitions.by_column(name, frame[name], name == roles.group)
            if len(partition) > 1
        ]

    def candidates(self) -> Iterator[Partition]:
        repeated = [column for column in self.columns if len(column) < len(self.frame)]
        yield from repeated
        for time in (column for column in self.columns if column.is_time):
            commonest = time.commonest(self.actions)
            runs = partitions.by_runs(time, commonest)
            if self._joins(runs, time) and np.median(runs.sizes) >= partitions.FEWEST_ROWS:
                yield runs
        yield from partitions.by_unit_and_period(repeated)
        yield from partitions.by_flags(repeated, self.actions)
        features = set(self.roles.features)
        coarse = [c for c in repeated if c.columns[0] in features and not c.is_time]
        yield from partitions.by_attributes(coarse, self.actions, self.chance)

    def suspects(self) -> set[str]:
        """Return the columns worth reading in all the rows, of which these are a sample."""
        likely = [c for c in self.candidates() if self._agreement(c) > 0.8 * LEAST_AGREEMENT[-1]]
        nested = [c for c in self.columns if any(c.lies_within(one.levels) for one in likely)]
        return {name for c in likely + [c for c in nested if c.is_label] for name in c.columns}

    def clusters(self) -> Clusters | None:
        assigned = [c for c in self.candidates() if self._holds_one_action(c)]
        if not (assigned := [c for c in assigned if not self._is_rule(c)]):
            return None
        if self._is_sure(coarsest := self._coarsest(assigned)):
            return self._described(coarsest, "")
        if self._teaches_propensities(coarsest):
            return None  # The propensities will show that it gives the action away.
        doubt = (
            f"The action follows {coarsest.description}, which has only {len(coarsest)} levels. If "
            "each was assigned whole, the intervals are too narrow: name it in `group`."
        )
        sure = [c for c in assigned if self._is_sure(c)]
        return self._described(self._coarsest(sure) if sure else coarsest, doubt)

    def _agreement(self, partition: Partition) -> float:
        return partition.agreement(self.actions, self.chance)

    def _teaches_propensities(self, partition: Partition) -> bool:
        return self.roles.propensity is None and {*partition.columns} <= {*self.roles.features}

    def _holds_one_action(self, partition: Partition) -> bool:
        """Say whether the levels keep to one action, beyond chance."""
        least = LEAST_AGREEMENT[partition.is_unit + (not self._teaches_propensities(partition))]
        n_mates, agreement = len(self.frame) - len(partition), self._agreement(partition)
        if agreement < max(least, LEAST_DEVIATIONS / max(n_mates, 1) ** 0.5):
            return False
        if partition.sizes[partition.sizes > 1].sum() < len(self.frame) / 3:
            return False
        tests = (self._describes_actions, self._follows_from_actions, self._are_copies)
        return not any(test(partition) for test in tests)

    def _relabels(self, partition: Partition) -> bool:
        return len(np.unique(partition.commonest(self.actions))) == len(partition)

    def _describes_actions(self, partition: Partition) -> bool:
        """Say whether the levels are the actions, or variants of one of them beside the rest."""
        sizes, arms = partition.sizes, partition.commonest(self.arms)
        n_divided = (np.bincount(arms[sizes > 1]) > 1).sum()
        if not partition.is_unit:
            # Each of many sites may have a dose of its own.
            few = len(partition) < 2 * FEWEST_UNNAMED
            return bool(n_divided < 2 or (few and self._relabels(partition)))
        if self._relabels(partition):
            return last_noun(self.roles.action) == last_noun(partition.columns[0])
        # One site may be all of an arm, but a code for "no doctor" dwarfs each doctor's rows.
        lumped = sizes.max() > 3 * np.median(sizes[sizes > 1])
        return bool(n_divided < 2 and (lumped or (sizes == 1).sum() > len(self.frame) / 5))

    def _follows_from_actions(self, partition: Partition) -> bool:
        """Say whether a number with no role may be an action's cost or propensity for its row."""
        name = partition.columns[0]
        if (
            partition.is_label
            or partition.is_time
            or partition.crossed
            or name in self.roles.columns
        ):
            return False
        return bool((self.frame[name].dropna().astype(float) % 1).any()) or any(
            self._agreement(other) < LEAST_AGREEMENT[-1]
            and Partition((), cells_of(other.levels, self.actions)).lies_within(partition.levels)
            for other in self.columns
            if len(other) <= len(partition)
        )

    def _are_copies(self, partition: Partition) -> bool:
        cells = self.frame[[self.roles.reward, *self.roles.features[: partitions.MOST_COMBINED]]]
        rows = pd.factorize(pd.util.hash_pandas_object(cells, index=False))[0]
        return bool(cells_of(partition.levels, rows).max() < 1.1 * len(partition))

    def _is_rule(self, partition: Partition) -> bool:
        """Say whether something simpler gives the action: a threshold, or one column of a pair."""
        if partition.crossed:
            return max(map(self._agreement, partition.crossed)) > self._agreement(partition) - ALIKE
        if partition.is_label or partition.is_unit:
            return False
        arms = partition.commonest(self.arms)[partition.sizes > 1]
        return bool(np.mean(arms[1:] != arms[:-1]) <= MOST_RULE_CHANGES * (1 - _chance(arms)))

    def _joins(self, coarse: Partition, fine: Partition) -> bool:
        """Say whether so few levels would hardly keep to one action if the finer ones drew it."""
        if coarse.span != "stretch":
            return bool(self.chance ** max(len(fine) - len(coarse), 0) < BY_CHANCE)
        # Runs keep to one action whatever happens, so only their number tells.
        expected = (len(fine) - 1) * (1 - self.chance)
        return bool(len(coarse) - 1 < min(0.65 * expected, expected - 2 * expected**0.5))

    def _is_sure(self, partition: Partition) -> bool:
        n_levels = int((partition.sizes > 1).sum())
        if partition.is_unit and not self._teaches_propensities(partition):
            return n_levels >= FEWEST_UNNAMED or not self._relabels(partition)
        return n_levels >= (2 * FEWEST_CLUSTERS if partition.is_unit else FEWEST_UNNAMED)

    def _coarsest(self, assigned: list[Partition]) -> Partition:
        """Choose the level of assignment: a site, not its wards, nor a region that mixes arms."""
        best = max(map(self._agreement, assigned))
        close = [c for c in assigned if self._agreement(c) >= best - ALIKE]
        chosen = min(close, key=lambda c: (len(c.columns), not c.is_unit, not c.is_label, -len(c)))
        for other in sorted(close, key=len, reverse=True):
            if self._joins(other, chosen):
                chosen = other
        return chosen

    def _described(self, assigned: Partition, advice: str) -> Clusters:
        # A site's luck lasts from period to period, so its cells go together if sites are enough.
        kept = next((part for part in assigned.crossed if len(part) >= FEWEST_UNNAMED), assigned)
        groups, is_declared = kept.levels, False
        if self.roles.group:
            cells = self.frame[self.roles.group]
            declared, joined = read_levels(cells)[0], find_groups(groups, cells, len(groups))
            is_declared = joined.max() == declared.max()
            # People who come on many days would join all the days into one.
            if 2 * joined.max() >= min(groups.max(), declared.max()):
                groups = joined
        nested = [c for c in self.columns if c.is_label and _mostly_within(c, groups)]
        named = {name for c in [*nested, *[kept] * kept.is_label] for name in c.columns}
        labels = tuple(name for name in self.roles.features if name in named)
        if assigned.crossed and (period := assigned.columns[1]) not in self.roles.features:
            advice += f" If rewards drift with {listed([period])}, add it to `features`."
        is_known = assigned.is_unit or assigned.is_time or {*assigned.columns} & self.roles.columns
        if not (advice or is_known or is_declared):
            advice = (
                f"If rows were assigned one by one, take {listed(assigned.columns)} out of the "
                "table."
            )
        return Clusters(
            pd.Series(groups, self.frame.index),
            assigned.description,
            labels,
            bool(is_declared),
            not self._is_sure(assigned),
            advice.strip(),
        )


def _mostly_within(column: Partition, groups: Integers) -> bool:
    """Allow for the rows whose cluster is empty, each of which is a group by itself."""
    known = np.bincount(groups)[groups] > 1
    levels = column.levels[known]
    return bool(known.any() and cells_of(levels, groups[known]).max() < len(np.unique(levels)))


def _chance(actions: Integers) -> float:
    """Return how often two rows taken at random have one action."""
    return float(np.square(np.bincount(actions) / len(actions)).sum())
