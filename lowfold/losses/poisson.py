"""Poisson's deviance with a log link, for counts."""

from typing import ClassVar

from lowfold.losses.tweedie import TweedieDeviance
from lowfold.storage import stored


@stored("poisson")
class PoissonDeviance(TweedieDeviance):
    power: float = 1.0

    name: ClassVar[str] = "poisson"
