"""Which of a target's limits hold at later dates."""

from dataclasses import replace

import torch

from lowfold.preprocessing.targets import LARGEST, NumberTargets, Target
from lowfold.selection.blend import Blend
from lowfold.supervised.dataset import EncodedTable


def with_cap_on_blend(data: EncodedTable, blend: Blend) -> tuple[Target, Blend]:
    """Leave the target its true limits, zero and piles of rows, and move the others to the blend.

    They guard against a learner that runs wild. A trend has every right to pass them.
    """
    target = data.target
    if not isinstance(target, NumberTargets):
        return target, blend
    rates = torch.tensor(data.rates)
    floor = torch.where(target.low < 0, -LARGEST, 0 * target.low)
    low = torch.where(target.low < rates.amin(0), floor, target.low)
    high = torch.where(target.high > rates.amax(0), LARGEST, target.high)
    least, most = (
        data.loss.link((limit - target.centre) / target.scale)
        for limit in (target.low, target.high)
    )
    return replace(target, low=low, high=high), replace(blend, limits=(least, most))
