"""The rows to which a rule gives an action that the log does not support."""

from dataclasses import dataclass

import numpy as np

from lowfold.arrays import Flags, Integers
from lowfold.errors import InvalidInput, Notice, listed
from lowfold.policy.results.valuation import Valuation
from lowfold.policy.study import Study

FEWEST_JUDGED = 20


@dataclass(frozen=True)
class Extrapolation:
    """The rows given an action that rows like them almost never got. No value, gain or bound
    elsewhere in the result is about them."""

    n_rows: int
    """How many of the log's rows they are."""
    share: float
    """Their share of it."""
    gain: float
    """What the reward model alone expects each to gain over its logged action. It has no bound."""


def valuation_of(study: Study, test: Integers, chosen: Integers, confidence: float) -> Valuation:
    """Leave out the rows on which the rule extrapolates, if it may."""
    if not study.objective.extrapolates:
        return Valuation(study.pooled, test, confidence)
    judged = study.nuisances.supported[np.arange(len(chosen)), chosen]
    if judged[test].sum() < FEWEST_JUDGED:
        raise InvalidInput(
            "no_overlap",
            f"The policy extrapolates on {1 - judged.mean():.0%} of the rows, which leaves too few "
            'to judge it by. Set `unsupported` to "avoid", or log some actions at random.',
        )
    return Valuation(study.pooled, test, confidence, judged)


def measure_extrapolation(
    study: Study, chosen: Integers, beyond: Flags
) -> tuple[Extrapolation | None, list[Notice]]:
    """`beyond` marks the rows whose chosen action is unsupported."""
    if not (study.objective.extrapolates and beyond.any()):
        return None, []
    nuisances, rows = study.nuisances, np.flatnonzero(beyond)
    gains = nuisances.expected[rows, chosen[rows]] - nuisances.expected_as_logged[rows]
    named = listed(study.actions.labels[i] for i in np.unique(chosen[rows]))
    message = (
        f"On {len(rows):,} of the {len(beyond):,} rows the policy gives an action that rows like "
        f"them almost never got ({named}). That rests on the reward model alone, and no bound is "
        "claimed for it: every value, gain and regret is of the other rows."
    )
    found = Extrapolation(len(rows), float(beyond.mean()), float(gains.mean()))
    return found, [Notice("extrapolated", message)]
