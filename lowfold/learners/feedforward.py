"""The feedforward class of Eq. 2.3, as an ensemble that runs in one batched product a layer."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from lowfold.control import Control, Effort
from lowfold.graph.value import Value
from lowfold.learners.neural import Entrant, NetworkLearner, entrant
from lowfold.learners.protocol import Candidate, LearningProblem, Predictor
from lowfold.learners.sizing import NetworkSize
from lowfold.learners.subspace import subspace_candidate
from lowfold.representations.columns import ScaledColumns
from lowfold.representations.piecewise import PiecewiseLinear
from lowfold.storage import stored
from lowfold.training.passes import DensePass, GradientPass
from lowfold.training.trainer import Regulariser

FIRST_SCALE = 0.3
"""The first layer starts small, so that few rows give a nearly linear fit."""
TINY_TABLE = 40
"""Up to this many rows, networks would take four fifths of a fit's time and not lower its error."""
GATED = (Regulariser(0.1, 0.0, 0.15), Regulariser(0.1, 0.35, 0.35))
"""For inputs that are single columns, many of which may not matter. Their sparsity is for one row,
and falls as the root of the rows."""
GATED_UNDER_A_MASK = (Regulariser(0.1, 0.15, 0.5), GATED[1])
"""Differences between outputs are fainter than their level, so stray inputs swamp them sooner."""
SUBSPACE_TIME = 0.15
"""Under a mask, the share of the learner's time that goes to a kernel on the networks' subspace."""


@stored("feedforward")
class Feedforward(Predictor):
    weights: tuple[Tensor, ...]
    """For each layer: (members, inputs, outputs)."""
    biases: tuple[Tensor, ...]
    """For each layer: (members, 1, outputs)."""

    @property
    def matrices(self) -> tuple[Tensor, ...]:
        return self.weights[:-1]

    @property
    def others(self) -> tuple[Tensor, ...]:
        return (self.weights[-1], self.biases[-1], *self.biases[:-1])

    @property
    def size(self) -> tuple[int, int, int]:
        return len(self.weights), max(w.shape[2] for w in self.matrices), len(self.weights[0])

    def members(self, inputs: Tensor) -> Tensor:
        """Shapes: (members, rows, inputs) -> (members, rows, outputs)."""
        for weight, bias in zip(self.weights[:-1], self.biases, strict=False):
            inputs = torch.baddbmm(bias, inputs, weight).relu_()
        return torch.baddbmm(self.biases[-1], inputs, self.weights[-1])

    def __call__(self, inputs: Tensor) -> Tensor:
        """Average the members. Shapes: (rows, inputs) -> (rows, outputs)."""
        return self.members(inputs.expand(len(self.weights[0]), -1, -1)).mean(0)

    def onnx(self, inputs: Value) -> Value:
        n_members = len(self.weights[0])
        units = inputs.op("Expand", [n_members, 1, 1])
        for weight, bias in zip(self.weights[:-1], self.biases, strict=False):
            units = (units @ weight + bias).op("Relu")
        return (units @ self.weights[-1] + self.biases[-1]).sum(0, keep=False) / float(n_members)

    def gradient_pass(self, gradient: "Feedforward", batch: int) -> GradientPass:
        return DensePass(self, gradient, batch)

    def lipschitz(self, before: Tensor, after: Tensor) -> Tensor:
        """The layer-by-layer solution of the LipSDP certificate (Xu and Sivaranjani, 2024).

        Unlike a product of spectral norms it knows that ReLU is monotone, and so is far tighter.
        """
        first, *rest = [*self.weights[:-1], self.weights[-1] * after]
        stretch = first.mT @ (before.T @ before) @ first
        for weight in rest:
            top = _top_eigenvalue(stretch)[:, None, None] + 1e-12
            slack = 2 * torch.eye(stretch.shape[1]).to(stretch) - stretch / top
            stretch = top * (weight.mT @ torch.linalg.solve(slack, weight))
        return _top_eigenvalue(stretch).clamp_min(1e-30).sqrt()


def _top_eigenvalue(matrices: Tensor) -> Tensor:
    """In single precision, LAPACK fails to converge on a pruned network's many zero rows."""
    top: Tensor = torch.linalg.eigvalsh(matrices.double())[:, -1]
    return top.to(matrices)


def new_feedforward(
    n_members: int, n_inputs: int, size: NetworkSize, n_outputs: int, random: np.random.Generator
) -> Feedforward:
    """Start networks for inputs of total variance one. They all predict zero at first."""

    def normal(deviation: float, *shape: int) -> Tensor:
        return deviation * torch.from_numpy(random.standard_normal((n_members, *shape), np.float32))

    layers = list(pairwise([n_inputs, *[size.width] * size.depth, n_outputs]))
    weights = [normal(rows**-0.5, rows, columns) for rows, columns in layers]
    biases = [torch.zeros(n_members, 1, columns) for _, columns in layers]
    weights[0], biases[0] = normal(FIRST_SCALE, *layers[0]), normal(FIRST_SCALE / 2, 1, size.width)
    weights[-1].zero_()
    return Feedforward(tuple(weights), tuple(biases))


class FeedforwardLearner(NetworkLearner):
    name = "feedforward"

    def promising(self, problem: LearningProblem, effort: Effort) -> bool:
        if problem.features.has_only_text and effort != "thorough":
            return False  # It would read only the texts' axes, and double the time.
        return problem.setting.scaling.n_rows > TINY_TABLE or problem.sample.loss.masked

    def tune(self, problem: LearningProblem, control: Control) -> list[Candidate]:
        if not problem.sample.loss.masked or control.effort == "fast":
            return super().tune(problem, control)
        candidates = super().tune(problem, control.part(0.0, 1 - SUBSPACE_TIME))
        if candidates[0].out_of_fold.isfinite().all() and not control.late():
            part = control.part(1 - SUBSPACE_TIME, 1.0)
            candidates.append(subspace_candidate(candidates[0], problem.sample, part))
        return candidates

    def entrants(self, problem: LearningProblem) -> list[Entrant]:
        options, scaling = problem.setting.options, problem.setting.scaling
        size = scaling.sparse() if options.sizing == "theory" else scaling.dense()
        if options.constraints.lipschitz is not None:
            # Each further layer loosens the certificate, and so costs slope that the fit could use.
            size = replace(size, depth=2)
        first = entrant(problem, problem.ranked[0].representation, new_feedforward, size)
        if options.single_network:
            return [first]
        raced = [first.representation]
        if problem.features.is_narrow:
            # The ranking's kernel cannot see that a few columns matter only together.
            plain = PiecewiseLinear.suited(problem.features) or [ScaledColumns()]
            raced.append(first.representation.piecewise() or plain[0])
        usual = first.regularisers
        sparse = GATED_UNDER_A_MASK if problem.sample.loss.masked else GATED
        gated = (usual[problem.setting.classifies], usual[2], *sparse)
        return [
            Entrant(inputs, first.configuration, gated if inputs.by_column else usual)
            for inputs in dict.fromkeys(raced)
        ]
