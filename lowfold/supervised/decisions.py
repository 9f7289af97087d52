"""Two classes: the label of interest, when a row is given it, and what each threshold catches."""

import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal

import numpy as np
import pandas as pd

from lowfold.arrays import Flags, Floats, Integers
from lowfold.errors import InvalidInput, listed, quoted
from lowfold.graph.value import Value
from lowfold.preprocessing.categories import Levels
from lowfold.preprocessing.targets import ClassTarget
from lowfold.spelling import Label, is_number
from lowfold.storage import stored

SHARES = (0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
"""The shares of rows that one might act on. More would make the table longer than it is read."""
FEWEST_FLAGGED = 10
"""A share of fewer rows than this has a precision that is mostly chance, and is left out."""
ALIKE = 0.15
"""A threshold is left out if another flags as many rows, to within this share of them."""


@dataclass(frozen=True)
class ErrorCosts:
    """What each mistake costs, in any one unit."""

    false_positive: float
    false_negative: float

    def __post_init__(self) -> None:
        for name, cost in vars(self).items():
            if not (is_number(cost) and 0 < cost < math.inf):
                raise InvalidInput(
                    "bad_error_costs",
                    f"`error_costs` has {quoted(cost)} for `{name}`. Give a number above zero.",
                )

    @property
    def threshold(self) -> float:
        """The probability from which a false alarm is expected to cost no more than a miss."""
        return 1 / (1 + float(self.false_negative) / float(self.false_positive))


@stored("decision")
class Decision:
    positive: int
    """The position of the label of interest among the two."""
    threshold: float | None
    """Its probability from which it is the label. With none, the label is the likelier."""

    def chosen(self, probabilities: Floats, threshold: float | None = None) -> Integers:
        """Return the position of each row's label. Shapes: (rows, 2) -> (rows,)."""
        threshold = self.threshold if threshold is None else threshold
        if threshold is None:
            return np.asarray(probabilities.argmax(1))
        flagged = probabilities[:, self.positive] >= threshold
        return np.where(flagged, self.positive, 1 - self.positive)

    def onnx(self, probabilities: Value) -> Value:
        """Shapes: (rows, 2) -> (rows, 1)."""
        if self.threshold is None:
            return probabilities.op("ArgMax", axis=1)
        flagged = probabilities.take([self.positive]) >= self.threshold
        return flagged.choose([self.positive], [1 - self.positive])


@dataclass(frozen=True)
class ThresholdRow:
    """What happens to held-out rows when `positive` is the label from one probability up."""

    threshold: float
    """The probability of `positive` from which a row is flagged. `?threshold=` takes it."""
    precision: float
    """The share of the flagged rows that are positive."""
    recall: float
    """The share of the positive rows that are flagged."""
    share: float
    """The share of all rows that are flagged."""
    lift: float
    """Precision over the share of positives in all rows: how many times better than chance."""


def decide(
    target: ClassTarget, truth: Integers, positive: Label | None, costs: ErrorCosts | None
) -> Decision | None:
    """Settle the label of interest, by default the rarer in `truth`. Only two classes have one."""
    if len(target.labels) == 2:
        rarer = int(np.count_nonzero(truth == 1) <= np.count_nonzero(truth == 0))
        position = rarer if positive is None else _position(target, positive)
        return Decision(position, None if costs is None else costs.threshold)
    if positive is not None or costs is not None:
        field = "error_costs" if positive is None else "positive"
        raise InvalidInput(
            "not_two_classes",
            f"`{field}` needs two classes, and column {quoted(target.names[0])} has "
            f"{len(target.labels)}: {listed(target.labels)}. Leave it out, or merge the labels.",
        )
    return None


def check_threshold(threshold: float | None, positive: Decision | Label | None) -> None:
    """Refuse a threshold that is no probability, or that a model has no use for.

    `positive` is the model's decision, or the label on its card.
    """
    if threshold is None:
        return
    if not (is_number(threshold) and 0 <= threshold <= 1):
        raise InvalidInput(
            "bad_threshold", f"`threshold` is {quoted(threshold)}. Give a number from 0 to 1."
        )
    if positive is None:
        raise InvalidInput(
            "threshold_not_usable",
            "`threshold` needs a classifier of two classes with a `positive` label, and this model "
            "is not one. Leave it out or, if Lowfold 0.1.0 fitted two classes, fit them again.",
        )


def threshold_table(
    is_positive: Flags, probabilities: Floats, weights: Floats, decided: float | None = None
) -> list[ThresholdRow]:
    """Return useful thresholds, highest first. `decided` is the model's own, if it has one.

    `probabilities` are the positive label's. A threshold that flags no row has no precision, and
    is left out. Shapes: (rows,) each.
    """
    order = np.argsort(-probabilities, kind="stable")
    order = order[weights[order] > 0]
    if not is_positive[order].any():
        return []
    ranked, flagged = probabilities[order], weights[order].cumsum()
    caught = (weights * is_positive)[order].cumsum()
    shares, base_rate = flagged / flagged[-1], caught[-1] / flagged[-1]

    def n_flagged(threshold: float) -> int:
        return int(np.count_nonzero(ranked >= threshold))

    def flagging(share: float) -> float:
        lowest = ranked[min(int(np.searchsorted(shares, share - 1e-12)), len(ranked) - 1)]
        return _shortest_between(ranked[ranked < lowest].max(initial=-1.0), lowest)

    usual = [cut for cut in map(flagging, SHARES) if n_flagged(cut) >= FEWEST_FLAGGED]
    thresholds = {0.5} if decided is None else {0.5, decided}
    # Flagging as many rows as are positive makes precision equal recall, and flagging from the
    # base rate up gives the best balanced accuracy.
    for cut in (*usual, flagging(base_rate), float(f"{base_rate:.2g}")):
        n_rows = n_flagged(cut)
        if all(abs(n_flagged(kept) - n_rows) > ALIKE * n_rows for kept in thresholds):
            thresholds.add(cut)
    rows = []
    for threshold in sorted(thresholds, reverse=True):
        if (last := n_flagged(threshold) - 1) >= 0:
            precision = caught[last] / flagged[last]
            figures = (precision, caught[last] / caught[-1], shares[last], precision / base_rate)
            rows.append(ThresholdRow(threshold, *map(float, figures)))
    return rows


def _shortest_between(below: float, highest: float) -> float:
    """Return the number with the fewest digits that flags `highest` and not `below`.

    It can be typed, and the last bits of a probability do not decide which side a row is on.
    """
    exact = Decimal(highest)
    for digits in range(1, 17):
        step = Decimal(1).scaleb(exact.adjusted() - digits)
        if (rounded := float(exact.quantize(step, ROUND_FLOOR))) > below:
            return rounded
    return float(highest)


def _position(target: ClassTarget, positive: Label) -> int:
    levels = Levels(target.labels)
    if target.labels == (0, 1):  # Or false and true. Files and programs write one for the other.
        levels = Levels((0, 1, False, True))
    if (position := int(levels.find(pd.Series([positive], dtype=object))[0])) < 0:
        raise InvalidInput(
            "unknown_label",
            f"`positive` is {quoted(positive)}, which no row of column {quoted(target.names[0])} "
            f"has. Its labels are {listed(target.labels)}.",
        )
    return position % 2
