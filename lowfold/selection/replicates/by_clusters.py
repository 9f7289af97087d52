"""Replicates of a few samples, where no one row's gap is convincing but all together are."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform

from lowfold.arrays import Floats, Integers
from lowfold.selection.replicates.columns import read_levels
from lowfold.selection.replicates.neighbours import LEAST_GAP
from lowfold.selection.replicates.pairs import FEW_ROWS, MANY_GROUPS, MOST_ROWS, Table
from lowfold.selection.replicates.views import View, levelled_view, sibling_view
from lowfold.selection.splits import FEWEST_GROUPS

MOST_GROUPS = 3 * MANY_GROUPS
"""With more, each row's neighbours are evidence enough."""
MANY_COLUMNS = 8
"""Rows that agree in fewer may be one setting of a design, unless their targets are identical."""
LEAST_WIDTH = 4.0
"""The gap around a typical row's group, in units of the gaps that chance leaves."""


def few_samples(table: Table, inputs: Integers, distinct: Integers) -> Integers | None:
    """Number the groups, if the `distinct` rows form a few tight ones that share a target."""
    if not 2 * FEWEST_GROUPS <= len(distinct) <= MANY_GROUPS * MOST_ROWS or len(inputs) < 2:
        return None
    for view in _views(table, View(table.rows, inputs), distinct):
        distances = pdist(view.points(distinct).double().numpy()) + 1e-9
        for found in _partitions(table, distances, distinct):
            groups = np.arange(len(table)) + len(table)
            groups[distinct] = found
            if _are_apart(squareform(distances), found) and _are_samples(
                table, inputs, distinct, found
            ):
                return pd.factorize(groups)[0]
    return None


def _views(table: Table, whole: View, rows: Integers) -> Iterator[View]:
    """Yield views in which what differs between the nearest rows counts less and less."""
    view = levelled_view(whole, rows, table.units)
    whole = whole.thinned()
    if view:
        yield whole
    view = view or whole
    for _ in range(3):
        if view is None:
            return
        yield view
        distances = squareform(pdist(view.points(rows).numpy()))
        np.fill_diagonal(distances, np.inf)
        nearer = distances.min(1) <= np.quantile(distances.min(1), 0.8)
        view = sibling_view(whole, rows, rows[nearer], rows[distances.argmin(1)[nearer]])


def _partitions(table: Table, distances: Floats, rows: Integers) -> Iterator[Integers]:
    """Yield the rows with equal targets, and the clusters that last longest as they merge."""
    if not table.classifies:
        yield read_levels(pd.Series(table.truth[rows, 0]))[0]
    tree = linkage(distances, "average")
    counts = np.arange(FEWEST_GROUPS, min(MOST_GROUPS, 2 * len(rows) // 3) + 1)
    lives = tree[1 - counts, 2] / tree[-counts, 2]
    for count in counts[np.argsort(-lives)[:2]]:
        yield fcluster(tree, count, "maxclust").astype(np.int64) - 1


def _are_apart(distances: Floats, groups: Integers) -> bool:
    """Compare each row's gap after its siblings with its other gaps, as `count_siblings` does."""
    sizes = np.bincount(groups)
    repeated = np.flatnonzero(sizes[groups] > 1)
    if (sizes > 1).sum() < FEWEST_GROUPS or len(repeated) < 0.7 * len(groups):
        return False
    order = np.argsort(distances[repeated], axis=1)[:, 1:]
    gaps = np.diff(np.log(np.take_along_axis(distances[repeated], order, 1)), axis=1)
    terms = gaps * np.arange(1, gaps.shape[1] + 1)
    at, last = np.arange(len(repeated)), sizes[groups[repeated]] - 2
    leading = np.cumprod(groups[order] == groups[repeated, None], axis=1).sum(1)
    clear = (leading > last) & (gaps[at, last] > np.log(LEAST_GAP))
    chance = (terms.sum(1) - terms[at, last]) / (terms.shape[1] - 1)
    return bool((clear & (terms[at, last] > LEAST_WIDTH * chance)).mean() > 0.7)


def _are_samples(table: Table, inputs: Integers, rows: Integers, groups: Integers) -> bool:
    """Tell samples from classes, from clusters, and from the settings of a design."""
    _, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
    cells = pd.DataFrame(View(table.rows, inputs).thinned().points(rows).numpy())
    centres = cells.groupby(groups).mean()
    scatter = (cells - centres.to_numpy()[groups]).std().to_numpy()
    # A factor of a design has fewer levels than the design has points.
    steps = np.diff(np.sort(centres, axis=0), axis=0) > np.minimum(3 * scatter, 0.1) + 1e-6
    n_measured = ((steps.sum(0) >= min(0.6 * len(sizes), 5)) & (scatter > 1e-6)).sum()
    shared = table.shared_target(rows, groups, 1e-3)
    if table.share_a_setting(rows, rows[firsts[groups]], sizes[groups]):
        return False
    if np.median(table.class_shares(rows, sizes[groups])) > 0.5:
        return False
    if not table.classifies and shared > 0.9999:
        return bool(n_measured >= 2)
    return bool(n_measured >= MANY_COLUMNS and shared > 0.7 and np.median(sizes) <= FEW_ROWS)
