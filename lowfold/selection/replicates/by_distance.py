"""Replicates that no column names: a few rows far nearer to each other than to any other."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from lowfold.arrays import Flags, Integers, spread_rows
from lowfold.selection.replicates.by_clusters import few_samples
from lowfold.selection.replicates.linking import Linkage, link
from lowfold.selection.replicates.pairs import MANY_GROUPS, Table
from lowfold.selection.replicates.survey import survey
from lowfold.selection.replicates.views import (
    FINE_VALUES,
    View,
    heights,
    levelled_view,
    likeliest_siblings,
    principal_view,
    sibling_view,
    steady_coordinates,
)

ANCHORS = 300
"""Rows whose neighbours decide whether there are replicates. Each costs a pass over the table."""
ENOUGH_SHARE = 0.9
"""With siblings for this share of the anchors, no better view is sought."""


def near_copies(table: Table, inputs: Integers, known: Integers) -> Integers | None:
    """Number the groups of near copies, if they join rows that `known` keeps apart."""
    whole = View(table.rows, inputs)
    firsts = _first_copies(whole, known)
    distinct = np.flatnonzero(firsts == np.arange(len(table)))
    if (few := few_samples(table, inputs, distinct)) is not None:
        return few[firsts]
    if len(distinct) < 3 * MANY_GROUPS or not len(inputs):
        return None
    anchors = distinct[spread_rows(len(distinct), ANCHORS).numpy()]
    search = Search(table, whole, anchors, distinct, known)
    search.try_views()
    search.sharpen()
    return link(table, search.linkage, distinct)[firsts] if search.linkage else None


@dataclass
class Search:
    """Looks at the anchors' neighbours in view after view, and keeps the clearest."""

    table: Table
    whole: View
    anchors: Integers
    among: Integers
    known: Integers
    share: float = 0.0
    linkage: Linkage | None = None
    neighbours: Integers | None = None
    """Those of the anchors in the clearest view."""

    def try_views(self) -> None:
        neighbours = self._survey(self.whole)
        is_fine = self.whole.count_values(self.anchors) >= FINE_VALUES
        if self.share >= ENOUGH_SHARE or is_fine.sum() < 2:
            return
        fine = self.whole.only(is_fine)
        if is_fine.mean() < 0.95:
            neighbours = self._survey(fine)
        if level := levelled_view(fine, self.anchors, self.table.units):
            self._survey(level)
        following = np.where(self.anchors + 1 < len(self.table), self.anchors + 1, 0)
        self._try_steady(self.whole, is_fine, np.c_[following, neighbours])
        if self.share < ENOUGH_SHARE and (axes := principal_view(fine, self.anchors)):
            self._try_steady(axes, np.ones(len(axes.kept), np.bool_), self._survey(axes))

    def sharpen(self) -> None:
        """Learn how near rows with like targets differ, and so find the rest of the replicates."""
        neighbours = self.neighbours
        for _ in range(3):
            if self.linkage is None or neighbours is None or self.share >= ENOUGH_SHARE:
                return
            count = min(self.linkage.most_siblings, 2)
            rows, others = self.anchors.repeat(count), neighbours[:, :count].ravel()
            gaps = self.table.worst_gaps(rows, others)
            alike = gaps <= min(self.linkage.tolerance, np.quantile(gaps, 0.6))
            if not (view := sibling_view(self.whole, self.anchors, rows[alike], others[alike])):
                return
            neighbours = self._survey(view, gain=1.0)

    def _try_steady(self, start: View, is_fine: Flags, candidates: Integers) -> None:
        """Narrow the view to what likely siblings agree in, which then finds more siblings."""
        kept = np.ones_like(is_fine)
        for _ in range(3):
            if self.share >= ENOUGH_SHARE:
                return
            partners = likeliest_siblings(start.only(is_fine), self.anchors, candidates)
            steady = steady_coordinates(start, self.anchors, partners)
            if (steady & is_fine).sum() < 2 or (steady == kept).mean() > 0.97:
                return
            kept, candidates = steady, self._survey(start.only(steady))

    def _survey(self, view: View, gain: float = 1.1) -> Integers:
        """Judge a view, and return the anchors' neighbours in it."""
        seen = survey(self.table, view, self.anchors, self.among)
        found = seen.replicated(self.whole, self.known)
        if found.mean() > gain * self.share:
            self.share, self.linkage = float(found.mean()), seen.linkage(found)
            self.neighbours = seen.neighbours
        return seen.neighbours


def _first_copies(view: View, known: Integers) -> Integers:
    """Return for each row the first of its known group that is equal to it in the view."""
    everyone = np.arange(len(known))
    if known.max() + 1 == len(known):
        return everyone
    direction = torch.from_numpy(np.random.default_rng(0).random(len(view.kept)))
    marks = heights(view, everyone, direction).numpy().round(9)
    return pd.Series(everyone).groupby([known, marks]).transform("first").to_numpy(np.int64)
