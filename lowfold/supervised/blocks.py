"""Sorts the targets into blocks that are fitted apart, each in its own loss on its own rows."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from lowfold.errors import InvalidInput, quoted
from lowfold.losses.choice import LossName, choose_loss
from lowfold.losses.protocol import Loss
from lowfold.preprocessing.targets import ClassTarget
from lowfold.selection.splits import FEWEST_GROUPS
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.preparation import require_rows

MOST_OWN_LOSSES = 8
"""More targets than this are taken to be of one kind, as the points of a curve are."""


def target_blocks(data: EncodedTable, loss: Loss | LossName) -> list[EncodedTable]:
    """Return tables whose targets have no gaps, the one with the most values first."""
    if isinstance(data.target, ClassTarget):
        return [data]
    names = data.target.names
    chooses = loss == "auto" and 1 < len(names) <= MOST_OWN_LOSSES
    alike: defaultdict[tuple[bytes, str], list[int]] = defaultdict(list)
    for i, known in enumerate(~np.isnan(data.truth.T)):
        suited = _block(data, [i], loss).loss.name if chooses else ""
        alike[np.packbits(known).tobytes(), suited].append(i)
    blocks = [_block(data, targets, loss) for targets in alike.values()]
    return sorted(blocks, key=lambda block: -block.truth.size)


def _block(data: EncodedTable, targets: list[int], loss: Loss | LossName) -> EncodedTable:
    names = [data.target.names[i] for i in targets]
    block = data.take(np.flatnonzero(~np.isnan(data.truth[:, targets[0]])))
    block = replace(block, truth=block.truth[:, targets])
    if len(block.rows) < len(data.rows):
        require_rows(len(block.rows), f"usable rows with a value of {quoted(names[0])}")
    if (n_groups := len(np.unique(block.groups))) < FEWEST_GROUPS:
        raise InvalidInput(
            "too_few_groups",
            f"Target {quoted(names[0])} has values in {n_groups} separate groups of rows. "
            f"Holding whole groups out needs at least {FEWEST_GROUPS}.",
        )
    if isinstance(loss, str):
        loss = choose_loss(loss, block.truth, block.exposure, block.rows, block.weights)
    target = loss.fit_target(pd.DataFrame(block.rates, columns=names), names)
    return replace(block, target=target, loss=loss)
