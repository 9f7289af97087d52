"""Replicates that a text gives away: the same words, or nearly, as in a message sent again."""

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Integers
from lowfold.preprocessing.sparse_rows import REFERENCE_WIDTH, SparseRows, follow
from lowfold.selection.replicates.by_column import level_pairs, without_large
from lowfold.selection.replicates.linking import CELL_ROWS, TREES
from lowfold.selection.replicates.neighbours import cells
from lowfold.selection.replicates.pairs import MOST_ROWS, Table, linked_groups
from lowfold.selection.replicates.views import View

ALIKE = 0.87
"""The cosine from which two texts are one, as with a greeting added. Less would join paraphrases,
which fresh rows have too."""
NEAR_SHARE = 0.2
"""Where a smaller share of the texts have such a twin, those are paraphrases too."""
SKETCH = 128
"""Random directions, in which such a cosine is off by about 0.03."""
FEWEST_TEXTS = 50
"""Fewer are set answers, which fresh rows will repeat."""
STOCK_SHARE = 1 / 25
"""So is a text in more of the rows than this."""


def same_text(table: Table, inputs: range, known: Integers) -> Integers | None:
    """Return the rows' groups, if rows with one text have like targets and `known` parts them."""
    references = table.rows[:, inputs[-REFERENCE_WIDTH:]]
    firsts, texts = np.unique(references[:, -1].numpy(), True, True)[1:]
    groups = _near_copies(_sketched(follow(references[firsts])))[texts]
    if groups.max() + 1 < FEWEST_TEXTS:
        return None
    groups = without_large(groups, max(int(STOCK_SHARE * len(groups)), 4))
    if (pairs := level_pairs(groups, known)) is None:
        return None
    target = table.target_contrast(pairs.rows, pairs.siblings, table.strangers(len(pairs.rows)))
    return groups if target.closer(0.92, 3.0).any() else None


def _sketched(texts: SparseRows) -> Tensor:
    """Return unit vectors. They are centred, or long texts would all be alike."""
    signs = np.random.default_rng(0).integers(2, size=(texts.right.shape[1], SKETCH), dtype=np.int8)
    points = torch.from_numpy(texts.times(signs - np.float32(0.5)))
    return torch.nn.functional.normalize(points - points.mean(0))


def _near_copies(points: Tensor) -> Integers:
    alone = groups = np.arange(len(points))
    view, random = View(points, np.arange(SKETCH)), np.random.default_rng(0)
    for _ in range(2 * TREES if len(points) > CELL_ROWS else 1):
        links = [_links(points, cell) for cell in cells(view, alone, CELL_ROWS, random)]
        groups = linked_groups(groups, np.hstack(links))
    # Texts from one template link on and on. Of those, only equal ones stay together.
    groups = without_large(groups, MOST_ROWS)
    return groups if (np.bincount(groups)[groups] > 1).mean() >= NEAR_SHARE else alone


def _links(points: Tensor, cell: Integers) -> Integers:
    cosines = (points[cell] @ points[cell].T).triu_(1)
    return np.asarray(cell[np.stack(np.nonzero(cosines.numpy() >= ALIKE))])
