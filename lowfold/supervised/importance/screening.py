"""Chooses the groups to measure. Of too many, a cheap look at the model picks the likeliest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Integers, spread_rows
from lowfold.supervised.importance.clusters import cluster_columns
from lowfold.supervised.importance.entries import MOST_ENTRIES
from lowfold.supervised.importance.groups import ColumnGroup
from lowfold.supervised.importance.layout import ColumnLayout
from lowfold.supervised.importance.swaps import Swaps, ring_donors

MOST_CLUSTERED, SHORTLIST = 1000, 200
"""All pairs of more inputs cost too much. Clusters then grow from so many likely columns."""
MOST_SHORTLISTS = 6
"""One large cluster can fill a shortlist, so others follow until there are enough clusters."""
SCREENING_ROWS = 100


@dataclass(frozen=True)
class Candidates:
    groups: list[ColumnGroup]
    n_passed_over: int


def choose_groups(layout: ColumnLayout, wholes: list[ColumnGroup], swaps: Swaps) -> Candidates:
    """Add the clusters of the other columns to the `wholes`, of which those with parts all stay."""
    screen = Sensitivity(layout, swaps)
    owners = np.full(len(layout.encoder.columns), -1)
    for i, whole in enumerate(wholes):
        owners[whole.columns] = i
    for _ in range(MOST_SHORTLISTS):
        listed = free = np.flatnonzero(owners < 0)
        if not len(free) or owners.max() + 1 - len(wholes) >= MOST_ENTRIES:
            break
        if np.isin(layout.sources, free).sum() > MOST_CLUSTERED and len(free) > SHORTLIST:
            alone = np.where(owners < 0, np.arange(len(owners)), -1)
            listed = np.sort(screen.likeliest(alone, SHORTLIST))
        clusters = cluster_columns(layout, listed, np.setdiff1d(free, listed))[free]
        owners[free] = np.where(clusters < 0, -1, owners.max() + 1 + clusters)
    n_passed_over = int((owners < 0).sum())
    parted = [whole for whole in wholes if whole.parts]
    for whole in parted:
        owners[whole.columns] = -1
    chosen = screen.likeliest(owners, MOST_ENTRIES)
    groups = [
        wholes[i] if i < len(wholes) else layout.cluster(np.flatnonzero(owners == i))
        for i in chosen
    ]
    n_passed_over += len(np.unique(owners[owners >= 0])) - len(chosen)
    return Candidates([*parted, *groups], n_passed_over)


class Sensitivity:
    """Ranks sets of columns by how far they move the scores. It reads no labels."""

    def __init__(self, layout: ColumnLayout, swaps: Swaps) -> None:
        some = spread_rows(len(swaps.rows), SCREENING_ROWS)
        self.layout, self.swaps = layout, swaps
        self.rows, self.folds = swaps.rows[some], swaps.folds[some.numpy()]
        self.donors = ring_donors(len(some), 1, np.random.default_rng(0))[0]

    def likeliest(self, owners: Integers, n_sets: int) -> Integers:
        """`owners` numbers each column's set, or is -1."""
        sets = np.unique(owners[owners >= 0])
        if len(sets) <= n_sets:
            return sets
        by_input = owners[self.layout.sources]
        if not all(blend.differentiable for blend in self.swaps.blends):
            return self._by_halving(by_input, sets, n_sets)
        changes = self._changes.new_zeros(sets[-1] + 2, len(self.rows))
        changes.index_add_(0, torch.from_numpy(by_input + 1), self._changes)
        sizes = changes[1:].square().sum(1).numpy()
        texts = by_input[self.layout.encoder.first_text_input :]  # These have no gradient.
        sizes[texts[texts >= 0]] = np.inf
        return sets[np.argsort(-sizes[sets], kind="stable")[:n_sets]]

    @cached_property
    def _changes(self) -> Tensor:
        """(inputs, rows): a swap's first-order effect, along one random mix of outputs a row."""
        gradients, random = torch.empty_like(self.rows), torch.Generator().manual_seed(0)
        for fold in np.unique(self.folds):
            blend, own = self.swaps.blends[fold], np.flatnonzero(self.folds == fold)
            with torch.enable_grad():
                given = self.rows[own].to(blend.offset.device).requires_grad_()
                scores = blend(given)
                signs = torch.randn(scores.shape, generator=random).sign().to(scores)
                gradients[own] = torch.autograd.grad((scores * signs).sum(), given)[0].cpu()
        return (gradients * (self.rows[self.donors] - self.rows)).T.contiguous()

    def _by_halving(self, by_input: Integers, sets: Integers, n_sets: int) -> Integers:
        """Swap the sets in blocks, and keep the half that move most, until few are left."""
        before = self.swaps.scores(self.rows, self.folds)

        def change(block: Integers) -> float:
            marks = torch.from_numpy(np.isin(by_input, block))
            swapped = torch.where(marks, self.rows[self.donors], self.rows)
            return float((self.swaps.scores(swapped, self.folds) - before).square().sum())

        while len(sets) > n_sets:
            blocks = np.array_split(sets, min(2 * MOST_ENTRIES, len(sets)))
            sets = np.concatenate(sorted(blocks, key=change, reverse=True)[:MOST_ENTRIES])
        return sets
