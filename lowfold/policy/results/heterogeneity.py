"""Whether an action's effect differs between rows, and for whom the action does best.

Two tests share the level. One cuts each column in two, and can use every row because no model
chose the cut. The other asks whether the effect rises with the model's estimate of it, and so also
finds what no single column shows.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lowfold.arrays import Flags, Floats, Integers
from lowfold.intervals import Interval
from lowfold.policy.conditions import Condition
from lowfold.policy.effects import Contrast, contrast
from lowfold.policy.results.cuts import MOST_ACTIONS, Cut, clearest_cuts
from lowfold.policy.scores import ValueEstimator
from lowfold.policy.study import Study
from lowfold.spelling import Label

FLATTERY = 2.0
"""Out-of-fold estimates were learnt from one another's noise, and blended to fit it. Where no rows
were held out, their standard errors are taken to be as large as a held-out quarter's would be."""


@dataclass(frozen=True)
class Subgroup:
    """The rows that meet a condition, among those where the log supports both actions."""

    condition: Condition
    """The test of one column."""
    share: float
    """Their share of those rows."""
    effect: Interval
    """Their average effect. The interval allows for the search that picked them."""


@dataclass(frozen=True)
class Division:
    """A column that divides the rows into two sets with clearly different effects."""

    best: Subgroup
    """Where the action does better, given the `direction`."""
    rest: Subgroup
    """The other rows."""


@dataclass(frozen=True)
class VaryingEffect:
    """An action whose effect against the baseline differs between rows."""

    action: Label
    """The action."""
    columns: list[Division]
    """Up to three, the clearest first. Empty if only the model shows the difference."""
    best_third: Interval | None
    """The average effect in the third of the held-out rows where the model expects the action to
    do best. Null unless the model ranks the rows better than chance."""
    worst_third: Interval | None
    """The same where it expects it to do worst."""
    supported_share: float = 1.0
    """The share of the log's rows that support both actions. These figures are of them alone."""


@dataclass(frozen=True)
class Heterogeneity:
    """Whether the effects against the baseline differ between rows, and for whom."""

    differs: bool
    """Whether `p_value` is under one less the `confidence`. False may only mean too few rows."""
    p_value: float
    """Against each action having the same effect on every row. It allows for all that was tried."""
    baseline: Label
    """The action that the others are compared with."""
    actions: list[VaryingEffect]
    """Up to five actions whose effects differ, the clearest first."""


@dataclass(frozen=True)
class _Evidence:
    """One action's p-values, each multiplied by Bonferroni's factor."""

    action: int
    by_model: float
    by_cut: dict[Cut, float]

    @property
    def p_value(self) -> float:
        return min([1.0, self.by_model, *self.by_cut.values()])


def measure_heterogeneity(study: Study, test: Integers, confidence: float) -> Heterogeneity:
    """The reward model never saw the rows `test`, unless they are all the rows."""
    labels, sign, baseline = study.actions.labels, study.objective.sign, study.objective.baseline
    whole = ValueEstimator(study.pooled, confidence)
    held_out = ValueEstimator(study.pooled.take(test), confidence)
    flattery, level = FLATTERY if len(test) == len(study.pooled) else 1.0, 1 - confidence
    others = [action for action in range(len(labels)) if action != baseline]
    cuts, n_cuts = clearest_cuts(study, others)
    model_factor = 2 * len(others)
    cut_factor = model_factor * n_cuts

    def estimates(action: int) -> Floats:
        expected = study.nuisances.expected
        return np.asarray(expected[test, action] - expected[test, baseline])

    def weigh(action: int, cuts: list[Cut]) -> _Evidence:
        rows, unseen = contrast(whole, action, baseline), contrast(held_out, action, baseline)
        by_cut = {cut: 2 * _tail(rows, abs(_trend(rows, cut.left))) for cut in cuts}
        by_model = _tail(unseen, _trend(unseen, estimates(action)) / flattery)
        return _Evidence(
            action, model_factor * by_model, {cut: cut_factor * p for cut, p in by_cut.items()}
        )

    def describe(evidence: _Evidence) -> VaryingEffect:
        action, by_cut = evidence.action, evidence.by_cut
        clear = sorted((cut for cut in by_cut if by_cut[cut] < level), key=by_cut.__getitem__)
        rows = contrast(whole, action, baseline)
        columns = [_division(rows, cut, level / cut_factor, sign) for cut in clear]
        share = float(rows.supported.mean())
        if evidence.by_model >= level:
            return VaryingEffect(labels[action], columns, None, None, share)
        unseen = contrast(held_out, action, baseline)
        thirds = _thirds(estimates(action), unseen.supported)
        best, worst = (_average(unseen, third, level, flattery) for third in thirds)
        return VaryingEffect(labels[action], columns, best.affine(sign), worst.affine(sign), share)

    tested = sorted(map(weigh, others, cuts), key=lambda evidence: evidence.p_value)
    varying = [describe(evidence) for evidence in tested[:MOST_ACTIONS] if evidence.p_value < level]
    return Heterogeneity(bool(varying), tested[0].p_value, labels[baseline], varying)


def _division(rows: Contrast, cut: Cut, level: float, sign: int) -> Division:
    subgroups = [
        Subgroup(test, float(side[rows.supported].mean()), _average(rows, side, level).affine(sign))
        for test, side in zip(cut.conditions, (cut.left, ~cut.left), strict=True)
    ]
    return Division(*sorted(subgroups, key=lambda subgroup: -sign * subgroup.effect.estimate))


def _thirds(estimates: Floats, supported: Flags) -> list[Flags]:
    """Mark the third of the supported rows with the highest estimates, and that with the lowest."""
    # Ties fall in a random order, since a log may be sorted by its reward.
    order = np.lexsort([np.random.default_rng(0).permutation(len(estimates)), -estimates])
    thirds = np.array_split(order[supported[order]], 3)
    return [np.bincount(third, minlength=len(order)) > 0 for third in thirds[::2]]


def _trend(rows: Contrast, column: Floats | Flags) -> float:
    """Return the covariance of the effect with a column, in standard errors.

    The error is taken about the overall average, as if no effect differed. A few rows or groups
    then cannot show a trend, however far out they lie.
    """
    values = column[rows.supported].astype(np.float64)
    if not rows.compares(rows.supported) or np.ptp(values) == 0:
        return 0.0
    scores = rows.scaled(rows.supported * (column - values.mean()) / np.ptp(values), rows.average)
    return rows.estimator.mean(scores) / (rows.estimator.error(scores) + 1e-300)


def _tail(rows: Contrast, statistic: float) -> float:
    return float(special.stdtr(max(rows.estimator.rows.n_effective - 1, 1), -statistic))


def _average(rows: Contrast, marks: Flags, level: float, flattery: float = 1.0) -> Interval:
    """Return the marked rows' average effect, with an interval that misses at the rate `level`."""
    marks, estimator = marks & rows.supported, rows.estimator
    mean = float(rows.values[marks].mean())
    if not rows.compares(marks):
        return Interval(mean, None, None)
    scores = rows.scaled(rows.averaging(marks), mean)
    freedom = max(estimator.rows.among(marks).n_effective - 1, 1)
    error = flattery * estimator.error(scores)
    margin = float(-special.stdtrit(freedom, level / 2)) * error + estimator.allowance(scores)
    return Interval(mean, mean - margin, mean + margin)
