"""Replicates that no column names: a few rows far nearer to each other than to any other."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from lowfold.arrays import Flags, Integers, in_batches, spread_rows
from lowfold.selection.replicates.neighbours import View, cells, count_siblings, nearest
from lowfold.selection.replicates.pairs import (
    FEW_ROWS,
    FEWEST_GROUPS,
    LEAST_SHARE,
    MOST_ROWS,
    Table,
    linked_groups,
)

ANCHORS = 300
"""Rows whose neighbours decide whether there are replicates. Each costs a pass over the table."""
NEIGHBOURS = 64
MOST_SHARE = 0.9
"""With siblings for this share of the rows, no better view is sought."""
SUBSET_SHARE = 0.25
"""The share needed where columns were left out: some choice of columns always leaves ties."""
CELL_ROWS = 512
ONE_CELL_ROWS = 4096
TREES = 4
"""A large table is linked cell by cell, and cut up afresh so many times to rejoin parted rows."""


@dataclass(frozen=True)
class Survey:
    """What the anchors' neighbours show in one view."""

    view: View
    neighbours: Integers
    """(anchors, neighbours), nearest first."""
    share: float
    """Of the anchors, those with siblings. Zero unless they are replicates."""
    radius: float = 0.0
    tolerance: float = 0.0
    """Rows this near, whose targets differ by no more than this, are linked even with no gap."""
    largest: int = 0


def near_copies(
    table: Table, inputs: Integers, known: Integers, random: np.random.Generator
) -> Integers | None:
    """Number the groups of near copies, if they join rows that `known` keeps apart."""
    whole = View(table.rows, inputs)
    distinct, copy_of = _distinct_rows(whole, known)
    if len(distinct) < 3 * FEWEST_GROUPS or not len(inputs):
        return None
    anchors = distinct[spread_rows(len(distinct), ANCHORS).numpy()]
    surveys = [_survey(table, whole, anchors, distinct, known, LEAST_SHARE)]
    following = np.where(anchors + 1 < len(table), anchors + 1, anchors - 1)
    tried = {whole.inputs.tobytes()}
    for partners in (following[:, None], surveys[0].neighbours[:, :3]):
        for _ in range(2):
            view = _steady_view(whole, anchors, partners, random)
            if view.inputs.tobytes() in tried or max(s.share for s in surveys) >= MOST_SHARE:
                break
            tried.add(view.inputs.tobytes())
            surveys.append(_survey(table, view, anchors, distinct, known, SUBSET_SHARE))
            partners = surveys[-1].neighbours[:, :1]
    best = max(surveys, key=lambda survey: survey.share)
    return _link(table, best, distinct, random)[copy_of] if best.share else None


def _distinct_rows(view: View, known: Integers) -> tuple[Integers, Integers]:
    """Return the first of each set of known copies, and for each row its set's first."""
    everyone = np.arange(len(known))
    if known.max() + 1 == len(known):
        return everyone, everyone
    direction = torch.zeros(view.rows.shape[1], dtype=torch.float64)
    direction[view.inputs] = torch.from_numpy(np.random.default_rng(0).random(len(view.inputs)))
    heights = in_batches(lambda rows: rows.double() @ direction, view.rows, 256).numpy().round(9)
    firsts = pd.Series(everyone).groupby([known, heights]).transform("first").to_numpy(np.int64)
    return np.flatnonzero(firsts == everyone), firsts


def _steady_view(
    whole: View, anchors: Integers, partners: Integers, random: np.random.Generator
) -> View:
    """Leave out the inputs that vary within a group, such as a scan's number or a pulse.

    Only some partners need be siblings: an input is steady if more of them than chance would
    have it are very close in it. Shapes: partners (anchors, some).
    """
    points = whole.points(anchors).float()
    strangers = whole.points(random.integers(len(whole.rows), size=len(anchors))).float()
    by_chance = (points - strangers).abs()
    close = by_chance.kthvalue(len(anchors) // 10 + 1, dim=0).values
    chance = (by_chance <= close).float().mean(0)
    seen = torch.stack(
        [(points - whole.points(rows).float()).abs() <= close for rows in partners.T]
    )
    excess = ((seen.float().mean((0, 1)) - chance) / (1.05 - chance)).numpy()
    if len(excess) < 3 or (top := np.sort(excess)[-2]) < 0.15:
        return whole
    steady = excess >= 0.65 * top
    return View(whole.rows, whole.inputs[steady])


def _survey(
    table: Table, view: View, anchors: Integers, among: Integers, known: Integers, least: float
) -> Survey:
    distances, neighbours = nearest(view, anchors, among, min(NEIGHBOURS, 2 * len(among) // 3))
    counts = count_siblings(distances)
    at = np.arange(len(anchors))
    siblings, outsiders = neighbours[at, at % counts.clip(min=1)], neighbours[at, counts]
    apart = (counts > 0) & ~table.fill_their_class(anchors, counts + 1)
    on_grid = _one_step_apart(table, view, anchors, outsiders)
    found = apart & ~on_grid & (known[anchors] != known[siblings])
    share = float(found.mean())
    n_groups = (found / (counts + 1)).mean() * len(among)
    nothing = Survey(view, neighbours, 0.0)
    if share < least + 0.5 / len(anchors) ** 0.5 or n_groups < FEWEST_GROUPS - 0.5:
        return nothing
    rows, siblings, outsiders, sizes = (
        a[found] for a in (anchors, siblings, outsiders, counts + 1)
    )
    if on_grid[apart].mean() > 0.6 or not _share_targets(table, rows, siblings, outsiders, share):
        return nothing
    inner, outer = distances[at, counts - 1][found], distances[at, counts][found]
    are_copies = least == LEAST_SHARE and np.median(outer / inner) > 3
    if not are_copies and (
        np.median(sizes) > FEW_ROWS or table.share_a_setting(rows, siblings, sizes)
    ):
        return nothing
    widest = np.quantile(inner, 0.9)
    radius = max(widest, min(2 * widest, np.sqrt(widest * np.median(outer))))
    tolerance = 4 * np.quantile(_worst_gaps(table, rows, siblings), 0.8)
    return Survey(view, neighbours, share, radius, tolerance, int(np.quantile(sizes, 0.98)))


def _one_step_apart(table: Table, view: View, rows: Integers, outsiders: Integers) -> Flags:
    """Say which rows differ from their outsider in one column of several, as on a grid."""
    differs = table.column_gaps(rows, outsiders, view.inputs) > 0
    return np.asarray((differs.sum(1) <= 1) & (len(np.unique(table.sources)) > 1))


def _share_targets(
    table: Table, rows: Integers, siblings: Integers, outsiders: Integers, share: float
) -> bool:
    """Where most rows have siblings, the next sample may well be of the same class too."""
    if table.target_contrast(rows, siblings, outsiders).closer(0.7, 3.0).any():
        return True
    strangers = np.random.default_rng(0).integers(len(table), size=len(rows))
    return share > 0.5 and table.target_contrast(rows, siblings, strangers).closer(0.8, 3.0).any()


def _worst_gaps(table: Table, first: Integers, second: Integers) -> np.ndarray:
    return np.nan_to_num(table.target_gaps(first, second)).max(1)


def _link(table: Table, survey: Survey, among: Integers, random: np.random.Generator) -> Integers:
    whole = len(among) <= ONE_CELL_ROWS
    most = ONE_CELL_ROWS if whole else CELL_ROWS
    by_gap, by_radius = np.arange(len(table)), np.arange(len(table))
    for _ in range(1 if whole else TREES):
        links = [_cell_links(table, survey, c) for c in cells(survey.view, among, most, random)]
        gap_links, radius_links = (np.hstack(kind) for kind in zip(*links, strict=True))
        by_gap = linked_groups(*by_gap[gap_links], len(table))[by_gap]
        by_radius = linked_groups(*by_radius[np.hstack([gap_links, radius_links])], len(table))[
            by_radius
        ]
    # In a dense region links chain on and on. There, keep to the surer kind, or to none.
    limit = min(max(MOST_ROWS, 4 * survey.largest), len(table) // 4)
    groups = np.arange(len(table))
    for offset, linked in enumerate((by_gap, by_radius), 1):
        small = np.bincount(linked[among], minlength=len(table))[linked] <= limit
        groups = np.where(small, linked + offset * len(table), groups)
    return pd.factorize(groups)[0]


def _cell_links(table: Table, survey: Survey, cell: Integers) -> tuple[Integers, Integers]:
    """Return the pairs that a gap sets apart from both sides, and those within the radius."""
    most = min(3 * survey.largest + 12, NEIGHBOURS, 2 * len(cell) // 3)
    distances, neighbours = nearest(survey.view, cell, cell, most)
    ranks = np.arange(most)
    at, rank = np.nonzero(ranks < count_siblings(distances)[:, None])
    by_gap = np.stack([cell[at], neighbours[at, rank]])
    codes = by_gap.min(0) * len(table) + by_gap.max(0)
    at, rank = np.nonzero((distances <= survey.radius) & (ranks < survey.largest))
    near = np.stack([cell[at], neighbours[at, rank]])
    alike = _worst_gaps(table, *near) <= survey.tolerance
    return by_gap[:, pd.Index(codes).duplicated()], near[:, alike]
