"""Ridge or logistic regression: the baseline, and on ramps a sum of one curve for each column."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from lowfold.arrays import in_batches
from lowfold.control import Control
from lowfold.learners.ridge import Ridge, out_of_fold, penalised_factor, with_intercept
from lowfold.learners.sample import Candidate, Sample
from lowfold.representations.feature_map import Lens, View
from lowfold.representations.features import Viewer
from lowfold.storage import stored

MOST_ROWS = 30_000
"""Beyond this a linear fit to a few hundred inputs has nothing left to learn."""
LOGISTIC_STEPS = 25
"""Steps at each penalty. Each starts from the fit at the last, which is near."""


@stored("linear")
class Linear:
    weight: Tensor
    bias: Tensor

    @property
    def size(self) -> tuple[int, int, int]:
        return 1, 0, 1

    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.addmm(self.bias, inputs, self.weight)

    def lipschitz(self, before: Tensor, after: Tensor) -> Tensor:
        bound: Tensor = torch.linalg.matrix_norm(before @ self.weight * after, 2)
        return bound[None]


@dataclass(frozen=True)
class LinearRecipe:
    lens: Lens
    log_penalty: float
    family: str = "linear"

    def fit(self, view: View, sample: Sample, control: Control, share: float) -> Linear:
        sample = sample.at_most(MOST_ROWS)
        inputs = _inputs(view, sample)
        if not sample.is_classes:
            return _linear(Ridge(inputs.double(), sample).coefficients(self.log_penalty), sample)
        path = _logistic_path(inputs, sample, sample.weights[None])
        return _linear(next(fits[0] for power, fits in path if power <= self.log_penalty), sample)


def try_linear(viewer: Viewer, sample: Sample, control: Control) -> Candidate:
    """Choose the scaling and the penalty, among lenses that keep the model linear."""
    few = sample.at_most(2000)
    lens = min(
        (lens for lens in viewer.bases() if lens.basis not in ("spectrum", "grid")),
        key=lambda lens: Ridge(_inputs(viewer.fit(lens), few).double(), few).best_of_all().error,
    )
    return _validated(lens, "linear", viewer, sample, control)


def try_additive(viewer: Viewer, sample: Sample, control: Control) -> Candidate:
    """Where the noise is heavy, networks miss the steps in single columns that this finds."""
    return _validated(Lens(ramps=True), "additive", viewer, sample, control)


def _validated(
    lens: Lens, family: str, viewer: Viewer, sample: Sample, control: Control
) -> Candidate:
    view, some = viewer.fit(lens), sample.at_most(MOST_ROWS)
    if sample.is_classes:
        log_penalty, by_fold = _validate_logistic(_inputs(view, some), some, control)
        whole = by_fold.mean(0)
    else:
        ridge = Ridge(_inputs(view, some).double(), some)
        fit = ridge.best_of_all()
        log_penalty, by_fold = fit.log_penalty, fit.by_fold
        whole = ridge.coefficients(log_penalty)
    fits = [_linear(own, sample) for own in by_fold]

    def by_every_fold(rows: Tensor) -> Tensor:
        inputs = view(rows)
        return torch.stack([fit(inputs) for fit in fits], dim=1)

    scores, recipe = in_batches(by_every_fold, sample.rows), LinearRecipe(lens, log_penalty, family)
    return Candidate(recipe, view, _linear(whole, sample), out_of_fold(scores, sample.folds))


def _inputs(view: View, sample: Sample) -> Tensor:
    """Heads after the first get only a constant, so every row has the same effects."""
    inputs = in_batches(view, sample.rows)
    # A column is the sum of its ramps, so its own weight would rest on a row or two beyond them.
    inputs[:, view.ramp_columns.unique()] = 0
    return inputs if sample.mix is None else torch.cat([inputs, sample.mix[:, 1:]], dim=1)


def _linear(coefficients: Tensor, sample: Sample) -> Linear:
    weight, bias = coefficients[:-1].float(), coefficients[-1].float()
    if sample.mix is None:
        return Linear(weight, bias)
    others = sample.n_outputs - 1
    padded = torch.nn.functional.pad(weight[:-others], (0, others))
    return Linear(padded, torch.cat([bias, weight[-others:, 0]]))


def _scores(inputs: Tensor, by_fold: Tensor) -> Tensor:
    return torch.einsum("ni,fio->nfo", inputs, by_fold[:, :-1]) + by_fold[:, -1]


def _validate_logistic(inputs: Tensor, sample: Sample, control: Control) -> tuple[float, Tensor]:
    learns = sample.folds != torch.arange(sample.n_folds, device=inputs.device)[:, None]
    tried: list[tuple[float, float, Tensor]] = []
    for log_penalty, by_fold in _logistic_path(inputs, sample, learns * sample.weights):
        loss = float(sample.losses(out_of_fold(_scores(inputs, by_fold), sample.folds)).mean())
        if len(tried) >= 2 and (loss > 0.995 * tried[-1][0] or control.late()):
            break
        tried.append((loss, log_penalty, by_fold))
    return min(tried, key=lambda fit: fit[0])[1:]


def _logistic_path(
    inputs: Tensor, sample: Sample, weights: Tensor
) -> Iterator[tuple[float, Tensor]]:
    """Fit softmax regressions at ever smaller penalties, one for each row of `weights`.

    Half the Gram matrix bounds the Hessian (Böhning, 1992), so one factorisation a penalty gives
    a safe step, and Nesterov's momentum makes up for how loose the bound is.

    Shapes: (rows, inputs), (fits, rows) -> (fits, inputs + 1, classes).
    """
    features, targets = with_intercept(inputs), sample.targets.T.contiguous()
    grams = torch.stack([features.T @ (features * own[:, None]) for own in weights]).double() / 2
    penalised = with_intercept(torch.zeros_like(inputs[:1])).eq(0)
    current = inputs.new_zeros(len(weights), len(targets), features.shape[1])
    for log_penalty in range(1, -5, -1):
        inverse = torch.cholesky_inverse(
            penalised_factor(
                grams + 1e-5 * grams.diagonal(dim1=1, dim2=2).diag_embed(), log_penalty
            )
        ).float()
        ahead = current
        for step in range(LOGISTIC_STEPS):
            misfit = ((ahead @ features.T).softmax(1) - targets) * weights[:, None]
            gradient = misfit @ features + 10.0**log_penalty * penalised * ahead
            last, current = current, ahead - gradient @ inverse
            ahead = current + (current - last) * (step / (step + 3))
        yield float(log_penalty), current.mT
