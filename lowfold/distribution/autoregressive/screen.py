"""Rejection sampling by boosted trees, which mends what they can tell generated rows by.

The odds that a row is real estimate the ratio of the two densities. Trees see sharp borders that
the networks smooth over, so keeping each draw in proportion to those odds gains on both.
"""

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats
from lowfold.storage import stored

EMPTY = 1e300
"""What the trees read for an empty cell."""
CACHED_ROWS = 512


@stored("tree_screen")
class TreeScreen:
    """Complete binary trees. Node i of one has the children 2i and 2i + 1, and the root is 1."""

    columns: Tensor
    """(trees, leaves): what each inner node reads."""
    thresholds: Tensor
    """(trees, leaves): a cell above one goes to the second child."""
    leaves: Tensor
    """(trees, leaves): their sum is the logarithm of the probability that a row is kept."""

    @property
    def depth(self) -> int:
        return self.leaves.shape[1].bit_length() - 1

    def scores(self, cells: Floats) -> Floats:
        """Shapes: (rows, columns) -> (rows,)."""
        n_trees, size = self.leaves.shape
        columns, thresholds = self.columns.flatten(), self.thresholds.flatten()
        roots, scores = torch.arange(n_trees) * size, []
        for rows in torch.from_numpy(np.nan_to_num(cells, nan=EMPTY)).split(CACHED_ROWS):
            nodes = torch.ones(len(rows), n_trees, dtype=torch.int64)
            for _ in range(self.depth):
                at = nodes + roots
                nodes.mul_(2).add_(rows.gather(1, columns.take(at)) > thresholds.take(at))
            scores.append(self.leaves.take(nodes + (roots - size)).sum(1))
        return np.asarray(torch.cat(scores).numpy(), np.float64)

    def keeps(self, cells: Floats, draws: Floats) -> Flags:
        return np.asarray(draws < np.exp(self.scores(cells).clip(max=0)))
