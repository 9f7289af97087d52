"""The usual size of an error: a power of the predicted amount, times a function of the row."""

from dataclasses import replace

import numpy as np
import torch
from scipy import optimize
from torch import Tensor

from lowfold.arrays import Floats
from lowfold.graph.value import Value
from lowfold.learners.kernel import KernelConfiguration, tune_kernel
from lowfold.learners.protocol import Predictor
from lowfold.learners.sample import LabelledSample
from lowfold.losses.squared import SquaredError
from lowfold.representations.protocol import Transform
from lowfold.storage import stored

FACTORS = (0.4, 8.0)
"""How far a row's place in the table may shrink or grow its errors."""
LEAST_EXPOSURE = 1e-100
"""Stands for an exposure of zero, whose logarithm is not finite."""
TUNING_ROWS = 3000
LOWEST_ROWS = 8
"""Errors stop shrinking with the amount where fewer rows than this lie below it."""
EVIDENCE = 2.0
"""The gain in log likelihood for which errors grow with the amount. Less lets noise widen them."""


@stored("power_law")
class PowerLaw:
    """Taylor's law: errors grow as the root of a count, and in proportion to a price.

    Each field is (targets,).
    """

    log_gain: Tensor
    offset: Tensor
    """Added to the amount, so that errors do not vanish with it."""
    power: Tensor
    exposure_power: Tensor

    def __call__(self, values: Tensor, exposure: Tensor | None) -> Tensor:
        logs = (values.relu() + self.offset).log() * self.power + self.log_gain
        if exposure is not None:
            logs = logs + exposure.clamp_min(LEAST_EXPOSURE).log() * self.exposure_power
        return logs.exp()

    def onnx(self, values: Value, exposure: Value | None) -> Value:
        logs = (values.op("Relu") + self.offset).op("Log") * self.power + self.log_gain
        if exposure is not None:
            logs = logs + exposure.op("Max", LEAST_EXPOSURE).op("Log") * self.exposure_power
        return logs.op("Exp")


@stored("error_scale")
class ErrorScale:
    transform: Transform
    by_row: Predictor
    law: PowerLaw

    def __call__(self, rows: Tensor, values: Tensor, exposure: Tensor | None) -> Tensor:
        """Shapes: (rows, encoded inputs), (rows, targets), (rows, 1) -> (rows, targets)."""
        return self.by_row(self.transform(rows)).clamp(*FACTORS) * self.law(values, exposure)

    def onnx(self, rows: Value, values: Value, exposure: Value | None) -> Value:
        factors = self.by_row.onnx(self.transform.onnx(rows)).clamp(*FACTORS)
        return factors * self.law.onnx(values, exposure)


def constant_law(sizes: Tensor) -> PowerLaw:
    zeros = torch.zeros_like(sizes)
    return PowerLaw(sizes.log(), zeros + 1, zeros, zeros)


def fit_power_law(
    sizes: Floats, amounts: Floats | None, exposure: Floats | None, n_independent: int
) -> Floats:
    """Return one target's entry in each field of a `PowerLaw`, by Laplace's likelihood.

    `amounts` are the predictions behind errors of these `sizes`, if the target is never negative.
    """
    unit = float(sizes.mean())
    most_power = 1
    if amounts is None or not (amounts > 0).any():
        amounts, most_power = np.ones(len(sizes)), 0
    amounts, relative = amounts.clip(min=0), sizes / unit
    log_exposure = np.zeros(len(sizes)) if exposure is None else np.log(exposure[:, 0])

    def log_shape(parameters: Floats) -> Floats:
        log_offset, power, exposure_power = parameters
        return np.asarray(
            power * np.log(amounts + np.exp(log_offset)) + exposure_power * log_exposure
        )

    def cost(parameters: Floats) -> float:
        logs = log_shape(parameters)
        return float(np.log(np.mean(relative * np.exp(logs.mean() - logs))))

    lowest = min(max(0.01, LOWEST_ROWS / n_independent), 0.5)
    least, most = np.log(np.quantile(amounts[amounts > 0], [lowest, 1]) / [2, 1])
    bounds = [(least, most), (0, most_power), (0, 0) if exposure is None else (-1, 1)]
    best = optimize.minimize(cost, [least, most_power / 2, 0], bounds=bounds, tol=1e-5).x
    if -cost(best) * n_independent < EVIDENCE:
        best = np.zeros(3)
    gain = unit * np.mean(relative * np.exp(-log_shape(best)))
    return np.array([np.log(gain), np.exp(best[0]), best[1], best[2]])


def fit_error_by_row(
    sample: LabelledSample, sizes: Floats, transform: Transform
) -> tuple[Predictor, Floats]:
    """Fit errors whose mean size is one, and give each row a factor that did not see its own."""
    clipped = torch.from_numpy(sizes.clip(max=FACTORS[1])).to(sample.weights)
    shaping = replace(
        sample, targets=clipped, weights=torch.ones_like(sample.weights), loss=SquaredError()
    )
    few = shaping.at_most(TUNING_ROWS)
    start = KernelConfiguration(96, "matern", log_width=0.0, log_penalty=1.0)
    tuned = tune_kernel(start, transform(few.rows), few).configuration
    _, by_row, out_of_fold = tuned.validated(transform, shaping)
    return by_row, out_of_fold.clamp(*FACTORS).double().cpu().numpy()
