"""Kernel ridge with radial basis functions on made-up rows (Nyström's method).

It is quick and has no randomness of training, so it also serves to rank representations.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from lowfold.arrays import descend, in_batches, spread_rows, squared_distances, unique_rows
from lowfold.control import Control, Effort
from lowfold.geometry.mixing import mixed_points
from lowfold.graph import numerics
from lowfold.graph.value import Value
from lowfold.learners.descent import penalised_fits
from lowfold.learners.protocol import (
    Candidate,
    Configuration,
    Cost,
    Learner,
    LearningProblem,
    Predictor,
    Ranked,
)
from lowfold.learners.ridge import LOG_PENALTIES, Ridge, RidgeFit, out_of_fold
from lowfold.learners.sample import LabelledSample
from lowfold.losses.protocol import Loss
from lowfold.representations.protocol import Transform, fitted
from lowfold.storage import stored

Shape = Literal["gaussian", "matern"]

MOST_ROWS = 16_000
TUNING_ROWS = 2000
KEPT_DISTANCES = 2**21
LARGEST_COEFFICIENT = 1e6
"""Larger ones cancel so heavily that rounding, and with it a row's batch, shows in the sum."""
LOG_WIDTHS = (-3.0, 5.0)
"""The width runs between these powers of two, in units of the rows' RMS radius."""
FAR_BEHIND = 3.0
"""A representation that ranks at this many times the best one's error gets no kernel."""
EXTRA_CENTRES = 0.5
"""For each row, besides its first. With only one a row, a kernel falls well short of one on the
rows themselves. Where the rows are fewer than their coordinates there are none, since the linear
relations among the centres would then show how they were mixed."""
FEW_ROWS = 2000
"""Up to here a kernel usually beats hurried networks, and so gets most of a short budget."""


@dataclass(frozen=True)
class KernelPreset:
    n_centres: int
    all_rows: int
    """Rows times the representations that get a kernel. Few rows cannot tell representations
    apart, so all are blended."""


PRESETS: dict[Effort, KernelPreset] = {
    "fast": KernelPreset(n_centres=400, all_rows=0),
    "standard": KernelPreset(n_centres=1000, all_rows=4000),
    "thorough": KernelPreset(n_centres=2500, all_rows=10_000),
}


@stored("kernel", coefficients="heights")
class Kernel(Predictor):
    centres: Tensor
    shape: Shape
    width: float
    coefficients: Tensor
    """(centres, outputs). They cancel heavily, so they stay in double precision."""
    bias: Tensor
    axes: Tensor | None = None
    """(inputs, directions): what the inputs are first projected on."""

    @property
    def size(self) -> tuple[int, int, int]:
        return 2, len(self.centres), 1

    def __call__(self, inputs: Tensor) -> Tensor:
        inputs = inputs if self.axes is None else inputs @ self.axes
        distances = squared_distances(inputs.double(), self.centres.double())
        values = basis_functions(distances, self.shape, self.width)
        return torch.addmm(self.bias, values, self.coefficients).to(inputs.dtype)

    def onnx(self, inputs: Value) -> Value:
        inputs = inputs if self.axes is None else inputs @ self.axes
        distances = numerics.squared_distances(inputs, self.centres)
        if self.shape == "gaussian":
            values = (distances * (-0.5 / self.width**2)).op("Max", -60.0).op("Exp")
        else:
            scaled = (distances * (3 / self.width**2)).clamp(1e-30, 3600.0).op("Sqrt")
            values = (scaled + 1.0) * scaled.op("Neg").op("Exp")
        return values @ self.coefficients + self.bias


def basis_functions(distances: Tensor, shape: Shape, width: float) -> Tensor:
    """Turn squared distances into Gaussians, or Matérn's of order 3/2 for rougher targets."""
    if shape == "gaussian":
        return (distances * (-0.5 / width**2)).clamp_min(-60).exp()
    scaled = (distances * (3 / width**2)).clamp(1e-30, 3600).sqrt()
    return (1 + scaled) * (-scaled).exp()


def made_up_centres(
    transform: Transform, rows: Tensor, inputs: Tensor, most: int
) -> tuple[Tensor, Tensor]:
    """Return centres that are no training row, and the row that each is near."""
    # A transform that keeps most of its inputs may be undone, and so show how their cells mixed.
    source = (rows, transform) if 2 * inputs.shape[1] > rows.shape[1] else None
    anchors = spread_rows(len(rows), most)
    centres = mixed_points(inputs, anchors, source)
    n_extra = min(round(EXTRA_CENTRES * len(rows)), most - len(anchors))
    if not n_extra or inputs.shape[1] >= len(unique_rows(inputs)):
        return centres, anchors
    again = spread_rows(len(rows), n_extra)
    others = mixed_points(inputs, again, source, skipped=2)
    return torch.cat([centres, others]), torch.cat([anchors, again])


def nystrom_features(transform: Transform, rows: Tensor, most: int, log_width: float) -> Kernel:
    """Return a kernel whose outputs are features with the Gaussian as their inner product."""
    rows, width = rows[spread_rows(len(rows), TUNING_ROWS)], 2.0**log_width
    centres = made_up_centres(transform, rows, in_batches(transform, rows), most)[0]
    distances = squared_distances(centres.double(), centres.double())
    values, vectors = torch.linalg.eigh(basis_functions(distances, "gaussian", width))
    kept = values > values[-1] / LARGEST_COEFFICIENT
    whitening = vectors[:, kept] / values[kept].sqrt()
    return Kernel(centres, "gaussian", width, whitening, torch.zeros_like(whitening[0]))


@dataclass(frozen=True)
class KernelConfiguration(Configuration):
    n_centres: int
    shape: Shape = "gaussian"
    log_width: float = 1.0
    log_penalty: float = -2.0

    def fit(
        self, transform: Transform, sample: LabelledSample, control: Control, share: float
    ) -> Kernel:
        ridge, kernel_of = self._system(transform, sample.at_most(MOST_ROWS)).ridge(self)
        return kernel_of(ridge.coefficients(self.log_penalty))

    def validated(
        self, transform: Transform, sample: LabelledSample
    ) -> tuple["KernelConfiguration", Kernel, Tensor]:
        """Fit at full size, where only the penalty is tuned again, and score out of fold."""
        some = sample.at_most(MOST_ROWS)
        system = self._system(transform, some)
        ridge, kernel_of = system.ridge(self)
        best = ridge.best(self.log_penalty, 0.5, LARGEST_COEFFICIENT)
        all_folds = kernel_of(best.by_fold.transpose(0, 1).flatten(1))
        if some is sample:
            scores = in_batches(all_folds, system.inputs)
        else:
            scores = in_batches(lambda rows: all_folds(transform(rows)), sample.rows)
        return (
            replace(self, log_penalty=best.log_penalty),
            kernel_of(ridge.coefficients(best.log_penalty)),
            out_of_fold(scores.view(len(sample), len(best.by_fold), -1), sample.folds),
        )

    def _system(self, transform: Transform, sample: LabelledSample) -> "_Nystrom":
        inputs = in_batches(transform, sample.rows)
        centres = made_up_centres(transform, sample.rows, inputs, self.n_centres)
        return _Nystrom(inputs, sample, *centres)


class KernelLearner(Learner):
    name = "kernel"
    stage = "fitting kernels"

    def supports(self, loss: Loss) -> bool:
        return True

    def cost(self, problem: LearningProblem) -> Cost:
        return Cost(8, priority=0.75 if len(problem.sample) <= FEW_ROWS else 0.4)

    def tune(self, problem: LearningProblem, control: Control) -> list[Candidate]:
        if any(rival.family == self.name for rival in problem.rivals):
            return []
        starts, sample = contenders(problem, control.effort), problem.sample
        candidates: list[Candidate] = []
        if whole := starts[0].representation.unreduced(problem.features):
            starts.insert(0, replace(starts[0], representation=whole))
        for start in starts:
            if candidates and control.late():
                break
            transform = fitted(start.representation, problem.features)
            n_centres = PRESETS[control.effort].n_centres
            guess = KernelConfiguration(n_centres, "gaussian", start.log_width, start.log_penalty)
            tuned = settle_kernel(guess, transform, sample, control).validated(transform, sample)
            candidates.append(Candidate(self.name, start.representation, transform, *tuned))
        return candidates


def contenders(problem: LearningProblem, effort: Effort) -> list[Ranked]:
    """Return the representations that are each worth a kernel."""
    # A kernel for classes takes about three times as long to tune.
    rows = len(problem.sample) * (3 if problem.setting.classifies else 1)
    best = problem.ranked[: max(PRESETS[effort].all_rows // rows, 1)]
    return [ranked for ranked in best if ranked.error <= FAR_BEHIND * best[0].error]


@dataclass(frozen=True)
class TunedKernel:
    error: float
    """Out of fold."""
    configuration: KernelConfiguration
    seconds: float
    """The time that one width took."""


def tune_kernel(
    start: KernelConfiguration,
    inputs: Tensor,
    sample: LabelledSample,
    step: float = 1.0,
    late: Callable[[], bool] = lambda: False,
) -> TunedKernel:
    """Walk width and penalty downhill from `start`. No fit is kept, so rows serve as centres."""
    chosen = spread_rows(len(inputs), start.n_centres)
    began, system = time.monotonic(), _Nystrom(inputs, sample, inputs[chosen], chosen)
    fits: dict[float, RidgeFit] = {}

    def error(log_width: float) -> float:
        if fits and late():
            return math.inf
        # Wider basis functions are flatter, and need less penalty to bend as much.
        nearest = min(fits, key=lambda tried: abs(tried - log_width), default=None)
        guess = start.log_penalty
        if nearest is not None:
            guess = fits[nearest].log_penalty - (log_width - nearest)
            guess = min(max(guess, LOG_PENALTIES[0]), LOG_PENALTIES[1])
        ridge = system.ridge(replace(start, log_width=log_width))[0]
        fits[log_width] = ridge.best(guess, step, LARGEST_COEFFICIENT)
        return fits[log_width].error

    best = descend(error, start.log_width, step, LOG_WIDTHS)
    tuned = replace(start, log_width=best, log_penalty=fits[best].log_penalty)
    return TunedKernel(fits[best].error, tuned, (time.monotonic() - began) / len(fits))


def settle_kernel(
    start: KernelConfiguration, transform: Transform, sample: LabelledSample, control: Control
) -> KernelConfiguration:
    """Tune each shape with a third of the centres, and then keep as many as there is time for."""
    few, small = sample.at_most(TUNING_ROWS), replace(start, n_centres=start.n_centres // 3)
    inputs, tuning = transform(few.rows), control.priority_part(0.0, 0.5, control.stage, 0.5)
    best = tune_kernel(small, inputs, few, 0.5, tuning.late)
    if not tuning.late(best.seconds):
        rough = tune_kernel(replace(small, shape="matern"), inputs, few, 0.5, tuning.late)
        best = min(best, rough, key=lambda tuned: tuned.error)
    # A fit's time grows as the rows, and as the square of the centres.
    seconds = best.seconds * min(len(sample), MOST_ROWS) / len(few)
    for growth in (3, 2, 1.5):
        n_centres = round(start.n_centres * growth / 3)
        cost = max(min(n_centres, len(sample)) / small.n_centres, 1) ** 2
        if not control.late(seconds * cost):
            return replace(best.configuration, n_centres=n_centres)
    return best.configuration


class _Nystrom:
    """Rows and centres. In a small system, every shape and width shares the distances.

    Under a mask, the kernel is multiplied by the inner product of the masks. A centre has that of
    its anchor, the row that it is near.
    """

    def __init__(
        self, inputs: Tensor, sample: LabelledSample, centres: Tensor, anchors: Tensor
    ) -> None:
        self.inputs, self._sample, self._centres, self._anchors = inputs, sample, centres, anchors
        self._on_every_row = torch.equal(inputs, centres)
        self._among_centres = squared_distances(centres.double(), centres.double())
        self._kept: Tensor | None = None
        if len(inputs) * len(centres) <= KEPT_DISTANCES and not self._on_every_row:
            self._kept = self._distances(torch.arange(len(inputs)))

    def ridge(self, settings: KernelConfiguration) -> tuple[Ridge, Callable[[Tensor], Kernel]]:
        """Return the problem, and what makes a kernel of its solution."""

        def similarities(distances: Tensor, rows: Tensor) -> Tensor:
            values = basis_functions(distances, settings.shape, 2.0**settings.log_width)
            if (mask := self._sample.mask) is not None:
                values *= mask[rows].double() @ mask[self._anchors].double().T
            return values

        def whitened(rows: Tensor) -> Tensor:
            values = similarities(self._distances(rows), rows)
            solved: Tensor = torch.linalg.solve_triangular(factor, values.T, upper=False)
            return solved.T

        among_centres = similarities(self._among_centres, self._anchors)
        among_centres.diagonal().add_(1e-9)
        factor = features = torch.linalg.cholesky(among_centres)
        if not self._on_every_row:
            features = in_batches(whitened, torch.arange(len(self.inputs)))
        span = None
        if len(factor) > len(features):  # The solution lies in the rows' span, which is smaller.
            span, triangle = torch.linalg.qr(features.T)
            features = triangle.T

        def kernel(solution: Tensor) -> Kernel:
            weights = solution[:-1] if span is None else span @ solution[:-1]
            coefficients = torch.linalg.solve_triangular(factor.T, weights, upper=True)
            return self._kernel(settings, coefficients, solution[-1])

        return penalised_fits(features, self._sample), kernel

    def _kernel(self, settings: KernelConfiguration, coefficients: Tensor, bias: Tensor) -> Kernel:
        if (mask := self._sample.mask) is not None:
            coefficients = (coefficients[..., None] * mask[self._anchors, None]).flatten(1)
            bias = torch.nn.functional.pad(bias[:, None], (0, mask.shape[1] - 1)).flatten()
        return Kernel(self._centres, settings.shape, 2.0**settings.log_width, coefficients, bias)

    def _distances(self, rows: Tensor) -> Tensor:
        if self._kept is not None:
            return self._kept[rows]
        return squared_distances(self.inputs[rows].double(), self._centres.double())
