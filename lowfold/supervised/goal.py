"""What a user wants a regression or a classifier to predict, and to be judged by."""

from dataclasses import dataclass
from typing import Literal

from lowfold.errors import InvalidInput
from lowfold.spelling import Label
from lowfold.supervised.decisions import ErrorCosts

SplitName = Literal["auto", "random"]

MOST_QUANTILES = 99
QUANTILE_LEVELS = (0.001, 0.999)


@dataclass(frozen=True)
class Goal:
    split: SplitName = "auto"
    quantiles: tuple[float, ...] = ()
    """In any order. They are answered once each, lowest first."""
    positive: Label | None = None
    error_costs: ErrorCosts | None = None

    def __post_init__(self) -> None:
        least, most = QUANTILE_LEVELS
        for level in self.quantiles:
            if not least <= level <= most:
                raise InvalidInput(
                    "invalid_setting",
                    f"`quantiles` has {level:g}. Each level must be from {least} to {most}, such "
                    "as 0.9 for the 90th percentile.",
                )
        if len(self.levels) > MOST_QUANTILES:
            raise InvalidInput(
                "invalid_setting",
                f"`quantiles` has {len(self.levels):,} levels; the most is {MOST_QUANTILES}.",
            )

    @property
    def levels(self) -> tuple[float, ...]:
        return tuple(sorted(set(self.quantiles)))
