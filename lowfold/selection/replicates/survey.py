"""Judges whether the gaps around a few rows, the anchors, are those of replicates."""

from dataclasses import dataclass

import numpy as np

from lowfold.arrays import Flags, Floats, Integers
from lowfold.selection.replicates.linking import Linkage
from lowfold.selection.replicates.neighbours import NEIGHBOURS, count_siblings, nearest
from lowfold.selection.replicates.pairs import FEW_ROWS, LEAST_SHARE, MANY_GROUPS, Table
from lowfold.selection.replicates.views import FINE_VALUES, View


@dataclass(frozen=True)
class Standard:
    """One way to be convincing. Real tables have narrow gaps around a tenth of their rows."""

    gap: float
    """The least ratio of the outsider's distance to the last sibling's."""
    share: float
    """The least share of anchors with such a gap."""
    chosen_share: float
    """The same in a view chosen from the data: among many, one has a few gaps by chance."""
    target_ratio: float
    """The most that siblings' targets may differ, relative to the outsiders'."""
    class_share: float = 0.1
    """The most of its class that a group may be. A tight class is no replicate."""
    outsider_ratio: float = 0.0
    """The least that outsiders' targets must differ, relative to strangers'."""


STANDARDS = (
    Standard(gap=1.0, share=0.35, chosen_share=0.35, target_ratio=0.7, class_share=0.5),
    Standard(gap=1.0, share=0.12, chosen_share=0.2, target_ratio=0.15),
    Standard(gap=2.5, share=LEAST_SHARE, chosen_share=0.2, target_ratio=0.3),
    Standard(gap=1.0, share=LEAST_SHARE, chosen_share=0.07, target_ratio=0.15, outsider_ratio=0.8),
)
"""Many gaps; fewer, around equal targets; few but wide; few, where only siblings tell a target."""
MOST_ANCHORS = 0.5
"""Gaps around this share of the anchors are no accident, whatever else is in doubt."""
GRID_SHARE = 0.35
"""Where this share of the gaps are steps in one column, the rest are taken for chance too."""
TRUE_LINKS = 0.4
"""Links reach as far as this share of them are true. A missed one costs more than a false one."""


@dataclass(frozen=True)
class Survey:
    """The anchors' neighbours in one view, and what sets the nearest apart."""

    table: Table
    view: View
    anchors: Integers
    distances: Floats
    neighbours: Integers
    """(anchors, neighbours) twice, nearest first."""
    counts: Integers
    """How many neighbours come before the gap, or zero where there is none."""

    @property
    def siblings(self) -> Integers:
        at = np.arange(len(self.anchors))
        return np.asarray(self.neighbours[at, at % self.counts.clip(min=1)])

    @property
    def outsiders(self) -> Integers:
        return np.asarray(self.neighbours[np.arange(len(self.anchors)), self.counts])

    def replicated(self, whole: View, known: Integers) -> Flags:
        """Mark the anchors that have replicates outside their known group, if any has."""
        at, apart = np.arange(len(self.anchors)), self.counts > 0
        gaps = self.distances[at, self.counts] / self.distances[at, self.counts - 1]
        on_grid = self._on_grid(apart)
        new = apart & ~on_grid & (known[self.anchors] != known[self.siblings])
        class_shares = self.table.class_shares(self.anchors, self.counts + 1)
        unlikely = gaps >= self._chance_gaps(apart)
        for standard in STANDARDS if on_grid.sum() < GRID_SHARE * apart.sum() else ():
            found = new & (gaps >= standard.gap) & (class_shares <= standard.class_share)
            found &= unlikely | (found.mean() > MOST_ANCHORS)
            least = standard.share if self.view is whole else standard.chosen_share
            if (
                found.mean() > least + 0.5 / len(at) ** 0.5
                and self._share_targets(found, standard)
                and self._are_samples(found, whole)
            ):
                return np.asarray(found)
        return np.zeros_like(apart)

    def linkage(self, found: Flags) -> Linkage:
        """Reach past the clear gaps for as long as targets agree more often than by chance."""
        counts = self.counts[found]
        most = int(min(np.quantile(counts, 0.98), 2 * np.median(counts) + 1))
        gaps = self.table.worst_gaps(self.anchors.repeat(most), self.neighbours[:, :most].ravel())
        tolerance = 9 * float(np.quantile(gaps[::most][found], 0.7))
        chance = (self.table.worst_gaps(self.anchors, self.outsiders)[found] <= tolerance).mean()
        spans = self.distances[found, counts - 1]
        radius = min(np.quantile(spans, 0.9), 2 * np.median(spans))
        if chance < 0.7:
            lengths = self.distances[:, :most].ravel()
            order = np.argsort(lengths)
            needed = max(chance / (1 - TRUE_LINKS * (1 - chance)), 0.05)
            gains = np.cumsum((gaps[order] <= tolerance) - needed)
            farthest = max(2 * radius, 0.8 * np.median(self.distances[found, counts]))
            radius = np.clip(lengths[order[gains.argmax()]], np.median(spans), farthest)
        return Linkage(self.view, 1.001 * float(radius), tolerance, most)

    def _chance_gaps(self, apart: Flags) -> Floats:
        """Return the gap that one row in a hundred has by chance, where most columns tie.

        Among the rows of one store few columns vary, and wide gaps are common in few dimensions.
        The farther neighbours, from other stores, hide that from `count_siblings`.
        """
        gaps = np.zeros(len(apart))
        if self.view.rows is self.table.rows:
            pairs = self.anchors[apart], self.siblings[apart]
            differs = self.table.column_gaps(*pairs, self.view.kept) > 0
            dims = differs.sum(1).clip(min=1)
            gaps[apart] = np.where(differs.mean(1) <= 0.5, 100 ** (1 / dims), 0)
        return gaps

    def _on_grid(self, apart: Flags) -> Flags:
        """Mark the gaps that are one step in one column, as in a design or between categories."""
        table, marks = self.table, np.zeros_like(apart)
        if self.view.rows is not table.rows or np.ptp(table.sources) == 0 or not apart.any():
            return marks
        rows, inputs = self.anchors[apart], self.view.kept
        outer = table.column_gaps(rows, self.outsiders[apart], inputs)
        steps = outer - table.column_gaps(rows, self.siblings[apart], inputs)
        widest = np.unique(table.sources[inputs])[steps.argmax(1)]
        their_inputs = self.view.only(np.isin(table.sources[inputs], widest))
        fine = their_inputs.kept[their_inputs.count_values(self.anchors) >= FINE_VALUES]
        coarse = ~np.isin(widest, table.sources[fine]) & (steps.max(1) >= 0.8 * steps.sum(1))
        marks[apart] = coarse | (outer.max(1) >= 0.995 * outer.sum(1))
        return marks

    def _share_targets(self, found: Flags, standard: Standard) -> bool:
        """Where most rows have a gap, the next sample may well be of the same class too."""
        table, rows, siblings = self.table, self.anchors[found], self.siblings[found]
        near = table.target_contrast(rows, siblings, self.outsiders[found])
        far = table.target_contrast(rows, siblings, table.strangers(len(rows)))
        shared = near.closer(standard.target_ratio, 3.0)
        if standard.outsider_ratio:
            # Over every anchor: with noisy scans, most siblings are nearest but leave no gap.
            rank = min(2 * int(np.median(self.counts[found])) + 2, self.neighbours.shape[1] - 1)
            first, beyond = self.neighbours[:, [0, rank]].T
            shared |= table.target_contrast(self.anchors, first, beyond).closer(0.4, 6.0)
            smooth = table.target_contrast(self.anchors, beyond, table.strangers(len(beyond)))
            shared &= smooth.siblings >= standard.outsider_ratio * smooth.others
        if found.mean() > MOST_ANCHORS:
            shared |= far.closer(0.8, 3.0)
        return bool(shared.any())

    def _are_samples(self, found: Flags, whole: View) -> bool:
        """Tell samples and patients from a few clusters, and from the rows of a store or a day."""
        table, rows, siblings = self.table, self.anchors[found], self.siblings[found]
        sizes = self.counts[found] + 1
        n_groups = (1 / sizes).sum() * len(table) / len(self.anchors)
        if np.median(sizes) <= FEW_ROWS and not table.share_a_setting(rows, siblings, sizes):
            return bool(round(n_groups) >= MANY_GROUPS)
        many = round(n_groups) >= 2 * MANY_GROUPS
        return many and table.are_copies(rows, siblings, whole.thinned().kept)


def survey(table: Table, view: View, anchors: Integers, among: Integers) -> Survey:
    distances, neighbours = nearest(view, anchors, among, min(NEIGHBOURS, 2 * len(among) // 3))
    return Survey(table, view, anchors, distances, neighbours, count_siblings(distances))
