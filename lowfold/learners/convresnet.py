"""The ConvResNet class of §2.3.2 as an ensemble, and the learner, which slides where it can.

A row is padded with zero channels and passes through residual blocks of one-sided, stride-one
convolutions, each with a bias for every position and channel. One linear layer reads it out.
"""

import numpy as np
import torch
from torch import Tensor

from lowfold.control import Effort
from lowfold.graph.value import Value
from lowfold.learners.neural import Entrant, NetworkLearner, entrant
from lowfold.learners.protocol import Cost, LearningProblem, Predictor
from lowfold.learners.sizing import NetworkSize
from lowfold.learners.sliding.entrants import sliding_entrants
from lowfold.learners.sliding.prospects import PROSPECTS, worth_trying
from lowfold.representations.ordered import OrderedCells
from lowfold.representations.pca import PrincipalAxes
from lowfold.storage import stored

LAYERS_A_BLOCK = 2
LONGEST_FILTER = 12
MOST_POSITIONS = 16
"""Principal axes that it reads. Its cost grows as their square."""


@stored("convresnet")
class ConvResNet(Predictor):
    filters: tuple[Tensor, ...]
    """For each layer of each block: (members, filter size × channels in, channels out)."""
    biases: tuple[Tensor, ...]
    """Likewise: (members, 1, positions × channels)."""
    read_out: Tensor
    """(members, positions × channels, outputs)."""
    bias: Tensor

    @property
    def matrices(self) -> tuple[Tensor, ...]:
        return self.filters

    @property
    def others(self) -> tuple[Tensor, ...]:
        return (self.read_out, self.bias, *self.biases)

    @property
    def size(self) -> tuple[int, int, int]:
        return len(self.filters) + 1, self.read_out.shape[1], len(self.read_out)

    def members(self, inputs: Tensor) -> Tensor:
        """Shapes: (members, rows, positions) -> (members, rows, outputs)."""
        channels = self.filters[0].shape[2]
        state = branch = torch.nn.functional.pad(inputs[..., None], (0, channels - 1)).flatten(2)
        for layer, (taps, bias) in enumerate(zip(self.filters, self.biases, strict=True), start=1):
            branch = torch.baddbmm(bias, branch, self._banded(taps)).relu_()
            if layer % LAYERS_A_BLOCK == 0:
                state = branch = state + branch
        return torch.baddbmm(self.bias, state, self.read_out)

    def __call__(self, inputs: Tensor) -> Tensor:
        return self.members(inputs.expand(len(self.read_out), -1, -1)).mean(0)

    def onnx(self, inputs: Value) -> Value:
        """`Conv` has no double form in onnxruntime, so each position's window is gathered."""
        (n_members, n_units, _), channels = self.read_out.shape, self.filters[0].shape[2]
        first_channel = inputs.op("Expand", [n_members, 1, 1]).unsqueeze(3) * np.eye(channels)[0]
        state = branch = first_channel.op("Reshape", [0, 0, n_units])
        for layer, (taps, bias) in enumerate(zip(self.filters, self.biases, strict=True), start=1):
            length = taps.shape[1]
            windows = np.arange(0, n_units, channels)[:, None] + np.arange(length)
            patches = branch.op("Pad", [0, 0, 0, 0, 0, length]).take(windows, axis=2)
            filtered = patches.op("Reshape", [0, -1, length]) @ taps
            branch = (filtered.op("Reshape", [0, -1, n_units]) + bias).op("Relu")
            if layer % LAYERS_A_BLOCK == 0:
                state = branch = state + branch
        members: Value = state @ self.read_out + self.bias
        return members.sum(0, keep=False) / float(n_members)

    def lipschitz(self, before: Tensor, after: Tensor) -> Tensor:
        """Bound each member's slope by norms: a block adds at most its layers' product to one."""
        channels = self.filters[0].shape[2]
        # A convolution's norm is at most its filter's largest gain over all frequencies.
        length = self.read_out.shape[1] // channels + LONGEST_FILTER
        taps = torch.stack(self.filters).unflatten(2, (-1, channels))
        gains = _norm(torch.fft.rfft(taps, n=length, dim=2)).amax(2)
        blocks: Tensor = 1 + gains.unflatten(0, (-1, LAYERS_A_BLOCK)).prod(1)
        return _norm(before) * blocks.prod(0) * _norm(self.read_out * after)

    def _banded(self, taps: Tensor) -> Tensor:
        """Write a convolution as its matrix. At these sizes one product beats `conv1d`."""
        members, _, channels = taps.shape
        units = self.read_out.shape[1]
        # Output position i reads positions i to i + K - 1: each band is the last, shifted by one.
        column = torch.nn.functional.pad(taps, (0, 0, 0, units))[:, None]
        period = column.shape[2] - channels
        bands = column.expand(-1, units // channels, -1, -1).flatten(1, 2)
        shifted = bands[:, : units // channels * period].view(members, -1, period, channels)
        return shifted[:, :, :units].transpose(1, 2).flatten(2)


def new_convresnet(
    n_members: int, n_inputs: int, size: NetworkSize, n_outputs: int, random: np.random.Generator
) -> ConvResNet:
    channels = max(size.width // n_inputs, 4)
    reach, units = min(n_inputs, LONGEST_FILTER), n_inputs * channels

    def normal(deviation: float, *shape: int) -> Tensor:
        return deviation * torch.from_numpy(random.standard_normal((n_members, *shape), np.float32))

    n_layers = size.depth * LAYERS_A_BLOCK
    filters = [
        normal((reach * channels) ** -0.5, reach * channels, channels) for _ in range(n_layers)
    ]
    # Only the first channel is filled at the start, so it must carry the whole signal.
    filters[0][:, ::channels] *= units**0.5 / 2
    return ConvResNet(
        tuple(filters),
        tuple(normal(0.15, 1, units) for _ in range(n_layers)),
        torch.zeros(n_members, units, n_outputs),
        torch.zeros(n_members, 1, n_outputs),
    )


class ConvResNetLearner(NetworkLearner):
    name = "convresnet"

    def promising(self, problem: LearningProblem, effort: Effort) -> bool:
        """Only where it slides: principal axes have no order for a convolution to gain from."""
        return worth_trying(problem, effort) and bool(OrderedCells.suited(problem.features))

    def abandoned(self, effort: Effort) -> float:
        return PROSPECTS[effort].abandoned

    def cost(self, problem: LearningProblem) -> Cost:
        return Cost(200)

    def entrants(self, problem: LearningProblem) -> list[Entrant]:
        setting, inputs = problem.setting, problem.ranked[0].representation
        if not setting.options.single_network and (cells := OrderedCells.suited(problem.features)):
            return sliding_entrants(problem, cells)
        too_wide = inputs.by_column and not problem.features.is_narrow
        if too_wide and setting.options.allows(axes := PrincipalAxes()):
            inputs = axes
        size = setting.scaling.residual()
        return [entrant(problem, inputs.truncated(MOST_POSITIONS), new_convresnet, size)]


def _norm(matrices: Tensor) -> Tensor:
    norms: Tensor = torch.linalg.matrix_norm(matrices, 2)
    return norms
