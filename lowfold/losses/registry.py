"""The losses that a regression or a classifier can be fitted in, and so stored with."""

from lowfold.losses.log_loss import LogLoss
from lowfold.losses.protocol import Loss
from lowfold.losses.squared import SquaredError

LOSSES: tuple[type[Loss], ...] = (SquaredError, LogLoss)
