"""The losses that a regression or a classifier can be fitted in, and so stored with."""

from lowfold.losses.absolute import AbsoluteError
from lowfold.losses.log_loss import LogLoss
from lowfold.losses.pinball import Pinball
from lowfold.losses.poisson import PoissonDeviance
from lowfold.losses.protocol import Loss
from lowfold.losses.squared import SquaredError
from lowfold.losses.tweedie import TweedieDeviance

LOSSES: tuple[type[Loss], ...] = (
    SquaredError,
    AbsoluteError,
    PoissonDeviance,
    TweedieDeviance,
    Pinball,
    LogLoss,
)
