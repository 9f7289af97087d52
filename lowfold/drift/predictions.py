"""A model's predictions of rows that it did not learn, and how those of a batch differ.

The held-out predictions of a supervised model come from fits to fewer rows than the final one.
Where the model knows little, those fits differ from it by more than its predictions vary. So
predictions are compared by their means, which all the fits share, and otherwise only as finely as
the model can predict: values blurred by its error, and classes by their probabilities.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy import special
from torch import Tensor

from lowfold.arrays import Floats, Integers, spread_rows
from lowfold.drift import words
from lowfold.drift.dependence import design_effect, group_correlations, group_size
from lowfold.drift.evidence import LEAST_DISTANCE, Evidence, TwoSamples
from lowfold.drift.histograms import fit_histograms, sort_cells
from lowfold.drift.number_drift import WIDER, compare_bins
from lowfold.drift.report import Shift
from lowfold.errors import quoted
from lowfold.spelling import Label
from lowfold.storage import stored

MOST_ROWS = 5000
"""Of either sample. More would show only changes that are too small to matter."""
LEAST_BLUR = 0.01
"""In the predictions' deviations. It keeps equal predictions together, whatever their rounding."""
LEAST_DEVIATION = 0.2
"""In the model's errors. The mean of predictions that hardly vary must move by a share of this."""


@stored("value_summary")
class ValueSummary:
    name: str
    n_rows: float
    """Independent ones."""
    correlation: float
    mean: float
    deviation: float
    blur: float
    cuts: Tensor
    """In blurs from the mean."""
    shares: Tensor

    @property
    def width(self) -> int:
        return 1

    def compare(self, values: Floats, test: TwoSamples) -> Shift:
        """Shapes: (rows, 1)."""
        shares = _blurred_shares((values[:, 0] - self.mean) / self.blur, self.cuts)
        bins = compare_bins(self.shares.double().numpy()[None], shares[None], test)
        means, deviations = (self.mean, float(values.mean())), (self.deviation, float(values.std()))
        moved = _compare_means(self.mean, self.deviation**2, self.blur**2, values, test)
        evidence, told = bins.overall | moved, []
        if not (drifted := bool(evidence.drifted.any())):
            before, now = (words.number(mean, self.deviation) for mean in means)
            told.append(f"The mean prediction is {now}, against {before} in training.")
        elif moved.distance.item() >= LEAST_DISTANCE / 2:
            told.append(words.moved("The mean prediction", *means))
        if bins.spread.drifted.any() and max(deviations) > WIDER * min(deviations):
            told.append(words.deviation_moved("The predictions' standard deviation", *deviations))
        change = " ".join(told) or "The predictions are spread differently about a similar mean."
        return Shift(self.name, evidence.distance.item(), drifted, change)


@stored("choice_summary")
class ChoiceSummary:
    """Classes by their probabilities, or a policy's actions by the one that it chooses."""

    name: str
    n_rows: float
    correlation: float
    labels: tuple[Label, ...]
    shares: Tensor
    variances: Tensor

    @property
    def width(self) -> int:
        return len(self.labels)

    def compare(self, values: Floats, test: TwoSamples) -> Shift:
        """Shapes: (rows, labels)."""
        before, now, test = self.shares.double().numpy(), values.mean(0), test.split(2)
        variances = self.variances.double().numpy()
        errors = (before * (1 - before) - variances).clip(min=0)
        singly = test.shares(before[None], now[None])
        singly |= _compare_means(before, variances, errors, values, test.split(len(before)))
        evidence = singly.strongest() | test.mixes(before[None], now[None])
        ties = 1e-3 * (now - before) + 1e-6 * now
        i = int(np.argmax(singly.distance[0] + np.pi * singly.drifted[0] + ties))
        label = self.labels[i]
        name = quoted(str(label).lower() if isinstance(label, bool) else label)
        # A rare label's probability may double, and still no row be given it.
        finding = f"The mean probability of {name} is {words.percent(now[i])}"
        if np.isin(values, (0, 1)).all():
            finding = f"The model gives {name} to {words.percent(now[i])} of the rows"
        change = f"{finding}, {words.against(before[i])}."
        return Shift(self.name, evidence.distance.item(), bool(evidence.drifted.any()), change)


PredictionSummary = ValueSummary | ChoiceSummary


def summarise_values(
    names: Sequence[str], values: Floats, truth: Floats, groups: Integers
) -> tuple[ValueSummary, ...]:
    """Shapes: (rows, targets) twice, with NaN where a row lacks a target."""

    def each() -> Iterator[ValueSummary]:
        for name, predicted, actual in zip(names, values.T, truth.T, strict=True):
            known = np.flatnonzero(np.isfinite(predicted + actual))
            some = known[spread_rows(len(known), MOST_ROWS).numpy()]
            predicted, misses = predicted[some], (predicted - actual)[some]
            mean, deviation = float(predicted.mean()), float(predicted.std())
            blur = max(float(np.sqrt(np.mean(misses**2))), LEAST_BLUR * deviation) or 1.0
            scaled = (predicted - mean) / blur
            n_rows, correlation = _worth(scaled[:, None], groups[some])
            histogram = fit_histograms(sort_cells(scaled[:, None]), np.array([len(some) / n_rows]))
            cuts = histogram.cuts[0][histogram.cuts[0].isfinite()]
            shares = torch.from_numpy(_blurred_shares(scaled, cuts)).float()
            yield ValueSummary(name, n_rows, correlation, mean, deviation, blur, cuts, shares)

    return tuple(each())


def summarise_choices(
    name: str, labels: tuple[Label, ...], values: Floats, groups: Integers
) -> ChoiceSummary:
    """Shapes: (rows, labels), which sum to one in each row."""
    some = spread_rows(len(values), MOST_ROWS).numpy()
    moments = (torch.from_numpy(of(values[some], 0)).float() for of in (np.mean, np.var))
    return ChoiceSummary(name, *_worth(values[some], groups[some]), labels, *moments)


def _compare_means(
    means: Floats | float,
    variances: Floats | float,
    errors: Floats | float,
    values: Floats,
    test: TwoSamples,
) -> Evidence:
    """`errors` are mean squares, whose noise in the training rows moves a fit's mean too."""
    floor = LEAST_DEVIATION**2 * errors
    with np.errstate(invalid="ignore"):
        test = test.among(np.divide(variances + floor, variances + errors), 1)
    gaps, before = (values.mean(0) - means)[None], np.asarray(variances + floor)
    return test.means(gaps, before, values.var(0) + floor)


def _worth(values: Floats, groups: Integers) -> tuple[float, float]:
    """Return the number of independent rows, and the correlation within groups."""
    correlation = group_correlations(values, groups).max(keepdims=True)
    return len(values) / design_effect(group_size(groups), correlation).item(), correlation.item()


def _blurred_shares(scaled: Floats, cuts: Tensor) -> Floats:
    below: Floats = special.ndtr(cuts.double().numpy() - scaled[:, None]).mean(0)
    return np.diff(below, prepend=0, append=1)
