"""The loss that a regression's `loss` names."""

from typing import Literal

from torch import Tensor

from lowfold.arrays import Floats
from lowfold.losses.absolute import AbsoluteError
from lowfold.losses.poisson import PoissonDeviance
from lowfold.losses.protocol import Loss
from lowfold.losses.squared import SquaredError
from lowfold.losses.tweedie import TweedieDeviance

LossName = Literal["auto", "squared", "absolute", "poisson", "tweedie"]


def choose_loss(
    name: LossName, truth: Floats, exposure: Floats | None, rows: Tensor, weights: Floats
) -> Loss:
    """Shapes: (rows, targets) in the user's units, (rows,), (rows, encoded inputs), (rows,)."""
    named = {kind.name: kind for kind in (AbsoluteError, PoissonDeviance, TweedieDeviance)}
    return named.get(name, SquaredError)()
