"""Ridge or logistic regression: the baseline, which also takes part in the blend."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from lowfold.arrays import in_batches
from lowfold.control import Control
from lowfold.graph.value import Value
from lowfold.learners.descent import penalised_fits
from lowfold.learners.ngram_linear import NGramConfiguration
from lowfold.learners.protocol import Candidate, Configuration, Learner, LearningProblem, Predictor
from lowfold.learners.ridge import out_of_fold, penalised_factor, with_intercept
from lowfold.learners.sample import LabelledSample
from lowfold.losses.protocol import Loss
from lowfold.representations.columns import ScaledColumns
from lowfold.representations.logarithms import Logarithms
from lowfold.representations.pca import PrincipalAxes
from lowfold.representations.protocol import Representation, Transform, fitted
from lowfold.representations.screened import ScreenedColumns
from lowfold.representations.texts import NGrams, without_text
from lowfold.storage import stored

MOST_ROWS = 30_000
"""Beyond this a linear fit to a few hundred inputs has nothing left to learn."""
CHOOSING_ROWS = 2000
PLAIN: tuple[type[Representation], ...] = (ScaledColumns, PrincipalAxes, ScreenedColumns)
"""Fixed, so that the baseline means the same whatever else the search learns to try."""
FOR_AMOUNTS: tuple[type[Representation], ...] = (*PLAIN, Logarithms)
"""Under a log link, a skewed column would otherwise enter as its exponential."""
WIDE_DESIGN = 300
"""Fewer inputs than this are solved quickly as they are."""
PATH_STEPS = 25
"""Steps at each penalty. Each starts from the fit at the last, which is near."""


@stored("linear")
class Linear(Predictor):
    weight: Tensor
    bias: Tensor

    @property
    def size(self) -> tuple[int, int, int]:
        return 1, 0, 1

    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.addmm(self.bias, inputs, self.weight)

    def onnx(self, inputs: Value) -> Value:
        return inputs @ self.weight + self.bias

    def lipschitz(self, before: Tensor, after: Tensor) -> Tensor:
        bound: Tensor = torch.linalg.matrix_norm(before @ self.weight * after, 2)
        return bound[None]


@dataclass(frozen=True)
class LinearConfiguration(Configuration):
    log_penalty: float = 0.0

    def inputs(self, transform: Transform, rows: Tensor) -> Tensor:
        return in_batches(transform, rows)

    def design(self, transform: Transform, sample: LabelledSample) -> Tensor:
        """Under a mask, outputs after the first get only a constant: every row has one effect."""
        inputs = self.inputs(transform, sample.rows)
        return inputs if sample.mask is None else torch.cat([inputs, sample.mask[:, 1:]], dim=1)

    def fit(
        self, transform: Transform, sample: LabelledSample, control: Control, share: float
    ) -> Linear:
        sample = sample.at_most(MOST_ROWS)
        design, widen = _spanned(self.design(transform, sample))
        if sample.loss.curvature is None:
            fit = penalised_fits(design.double(), sample).coefficients(self.log_penalty)
        else:
            path = _penalty_path(design, sample, sample.weights[None])
            fit = next(fits[0] for power, fits in path if power <= self.log_penalty)
        return _linear(widen(fit), sample)

    def candidate(
        self, family: str, inputs: Representation, problem: LearningProblem, control: Control
    ) -> Candidate:
        """Sparse inputs take another solver."""
        if NGrams.suited(problem.features):
            sparse = NGramConfiguration(hinge=problem.setting.classifies)
            return sparse.candidate(family, without_text(inputs), problem, control)
        transform = fitted(inputs, problem.features)
        return Candidate(family, inputs, transform, *self.tuned(transform, problem.sample, control))

    def tuned(
        self, transform: Transform, sample: LabelledSample, control: Control
    ) -> tuple[Self, Linear, Tensor]:
        """Choose the penalty, and return the fit with its scores out of fold."""
        some = sample.at_most(MOST_ROWS)
        design, widen = _spanned(self.design(transform, some))
        if sample.loss.curvature is None:
            ridge = penalised_fits(design.double(), some)
            best = ridge.best_of_all()
            log_penalty, by_fold = best.log_penalty, best.by_fold
            whole = ridge.coefficients(log_penalty)
        else:
            log_penalty, by_fold = _best_on_path(design, some, control)
            whole = by_fold.mean(0)
        fits = [_linear(coefficients, sample) for coefficients in widen(by_fold)]

        def by_every_fold(rows: Tensor) -> Tensor:
            inputs = transform(rows)
            return torch.stack([fit(inputs) for fit in fits], dim=1)

        scores = out_of_fold(in_batches(by_every_fold, sample.rows), sample.folds)
        return replace(self, log_penalty=log_penalty), _linear(widen(whole), sample), scores


class LinearLearner(Learner):
    name = "linear"
    stage = "fitting the linear baseline"

    def supports(self, loss: Loss) -> bool:
        return True

    def tune(self, problem: LearningProblem, control: Control) -> list[Candidate]:
        """Choose the penalty, and the best of the plain representations."""
        start, few = LinearConfiguration(), problem.sample.at_most(CHOOSING_ROWS)

        def error(representation: Representation) -> float:
            design = start.design(fitted(representation, problem.features), few)
            return penalised_fits(_spanned(design)[0].double(), few).best_of_all().error

        kinds = PLAIN if few.loss.least is None else FOR_AMOUNTS
        suited = [variant for kind in kinds for variant in kind.suited(problem.features)]
        best = min(suited, key=error, default=ScaledColumns())
        return [start.candidate(self.name, best, problem, control)]


def _spanned(design: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """Return a design with the same fits, and what turns its coefficients into this one's.

    Flags of levels pass every representation, so they can far outnumber the rows. A fit lies in
    the rows' span, where it costs the cube of the rows and not of the inputs.
    """
    if design.shape[1] <= max(2 * len(design), WIDE_DESIGN):
        return design, lambda coefficients: coefficients
    basis, spanned = torch.linalg.qr(design.T)

    def widen(coefficients: Tensor) -> Tensor:
        weights = basis.to(coefficients) @ coefficients[..., :-1, :]
        return torch.cat([weights, coefficients[..., -1:, :]], dim=-2)

    return spanned.T, widen


def _linear(coefficients: Tensor, sample: LabelledSample) -> Linear:
    weight, bias = coefficients[:-1].float(), coefficients[-1].float()
    if sample.mask is None:
        return Linear(weight, bias)
    others = sample.n_outputs - 1
    padded = torch.nn.functional.pad(weight[:-others], (0, others))
    return Linear(padded, torch.cat([bias, weight[-others:, 0]]))


def _best_on_path(inputs: Tensor, sample: LabelledSample, control: Control) -> tuple[float, Tensor]:
    learns = sample.folds != torch.arange(sample.n_folds, device=inputs.device)[:, None]
    tried: list[tuple[float, float, Tensor]] = []
    for log_penalty, by_fold in _penalty_path(inputs, sample, learns * sample.weights):
        scores = torch.einsum("ni,fio->nfo", inputs, by_fold[:, :-1]) + by_fold[:, -1]
        loss = float(sample.losses(out_of_fold(scores, sample.folds)).mean())
        if len(tried) >= 2 and (loss > 0.995 * tried[-1][0] or control.late()):
            break
        tried.append((loss, log_penalty, by_fold))
    return min(tried, key=lambda fit: fit[0])[1:]


def _penalty_path(
    inputs: Tensor, sample: LabelledSample, weights: Tensor
) -> Iterator[tuple[float, Tensor]]:
    """Minimise the loss at ever smaller penalties, once for each row of `weights`.

    The Gram matrix times the loss's curvature bounds the Hessian, so one factorisation a penalty
    gives a safe step, and Nesterov's momentum makes up for how loose the bound is.

    Shapes: (rows, inputs), (fits, rows) -> (fits, inputs + 1, outputs).
    """
    loss, features = sample.loss, with_intercept(inputs)
    assert loss.curvature is not None
    # With the rows last in memory, a loss over a few outputs vectorises.
    targets = sample.targets.T.contiguous().T
    grams = torch.stack([features.T @ (features * row[:, None]) for row in weights]).double()
    grams *= loss.curvature
    penalised = with_intercept(torch.zeros_like(inputs[:1])).eq(0)
    current = inputs.new_zeros(len(weights), sample.n_outputs, features.shape[1])
    across, by_row = features.T, weights[:, None]
    for log_penalty in range(1, -5, -1):
        steadied = grams + 1e-5 * grams.diagonal(dim1=1, dim2=2).diag_embed()
        inverse = torch.cholesky_inverse(penalised_factor(steadied, log_penalty)).float()
        ahead, penalties = current, 10.0**log_penalty * penalised
        for step in range(PATH_STEPS):
            misfit = loss.gradient((ahead @ across).mT, targets).mT * by_row
            gradient = (misfit @ features).addcmul_(penalties, ahead)
            last, current = current, ahead - gradient @ inverse
            ahead = current.lerp(last, -step / (step + 3))
        yield float(log_penalty), current.mT
