"""The range of each number setting, and the settings that cannot go together."""

from collections.abc import Sequence
from typing import TypedDict

from lowfold.errors import InvalidInput
from lowfold.learners.options import Options
from lowfold.losses.choice import LossName


class Bounds(TypedDict):
    """The least and the greatest value, both allowed, under pydantic's names for them."""

    ge: float
    le: float


SEEDS = 2**53
"""Seeds are below this, so that JSON holds them exactly."""

BOUNDS: dict[str, Bounds] = {
    "confidence": {"ge": 0.5, "le": 0.9999},
    "intrinsic_dim": {"ge": 1, "le": 100_000},
    "smoothness": {"ge": 0.01, "le": 10},
    "max_weight": {"ge": 1e-3, "le": 1e9},
    "max_nonzero": {"ge": 16, "le": 10**9},
    "output_bound": {"ge": 1e-100, "le": 1e100},
    "lipschitz": {"ge": 1e-100, "le": 1e100},
}


def require_features_or_exclude(features: Sequence[str] | None, exclude: Sequence[str]) -> None:
    if features is not None and exclude:
        raise InvalidInput("invalid_setting", "Give `features` or `exclude`, not both.")


def require_suitable_loss(loss: LossName, exposure: str | None, options: Options) -> None:
    """The thesis's classes, and limits in the target's units, are of the identity link."""
    limits = options.constraints
    if options.sizing == "theory" and loss not in ("auto", "squared"):
        conflict = f'`sizing` by theory is for squared error, not the `loss` "{loss}"'
    elif limits.lipschitz is not None and loss in ("poisson", "tweedie"):
        conflict = f'The `loss` "{loss}" multiplies effects, so no `lipschitz` limit can hold'
    elif exposure is not None and (limits.lipschitz or limits.output_bound):
        conflict = "Predictions grow with `exposure`, so no `output_bound` or `lipschitz` can hold"
    else:
        return
    raise InvalidInput("invalid_setting", f"{conflict}. Leave one of them out.")


def require_untrained_atlas(options: Options) -> None:
    if options.network == "atlas" and options.single_network:
        raise InvalidInput(
            "invalid_setting",
            "An atlas is fitted in closed form, so it takes no `constraints` and no `sizing` by "
            'theory. Use the network "feedforward" or "convresnet".',
        )
