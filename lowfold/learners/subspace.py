"""A kernel on a network's active subspace: the directions along which its scores change.

A network finds which inputs matter, but on noisy rows it fits them loosely. A kernel fits closely,
but only once the other inputs are out of its distances. It is for masked losses, where what counts
is the faint differences between outputs.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, cast

import torch
from torch import Tensor

from lowfold.arrays import in_batches, principal_axes
from lowfold.control import Control
from lowfold.graph.value import Value
from lowfold.learners.kernel import MOST_ROWS, Kernel, KernelConfiguration, settle_kernel
from lowfold.learners.neural import NetworkConfiguration, Networks, members_of
from lowfold.learners.protocol import Candidate, Configuration, Predictor
from lowfold.learners.sample import LabelledSample
from lowfold.losses.masked import masked_targets
from lowfold.representations.protocol import Transform

N_CENTRES = 400
MOST_AXES = 32
GRADIENT_ROWS = 1500
LEVEL_WEIGHT = 0.3
"""The first output's say in the directions, where the others together have one."""
LEAST_VARIANCE = 0.02
"""Added to each output's variance over the greatest, so that the kernel can find what the network
missed. With more, the outputs that are flat pick up noise."""


@dataclass(frozen=True)
class _Subspace(Transform):
    """What a kernel takes from a network: its directions, and each output's mean and spread."""

    transform: Transform
    axes: Tensor
    means: Tensor
    spreads: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        return self.transform(rows) @ self.axes

    def onnx(self, rows: Value) -> Value:
        return self.transform.onnx(rows) @ self.axes

    def standardised(self, sample: LabelledSample) -> LabelledSample:
        """Return the problem of fitting each output less its mean, in units of its spread."""
        assert sample.mask is not None
        responses = sample.responses - sample.mask @ self.means[:, None]
        return replace(sample, targets=masked_targets(responses, sample.mask * self.spreads))

    def restored(self, kernel: Kernel) -> Kernel:
        coefficients, bias = kernel.coefficients * self.spreads, kernel.bias + self.means
        return replace(kernel, coefficients=coefficients, bias=bias, axes=self.axes)


@dataclass(frozen=True)
class SubspaceConfiguration(Configuration):
    network: NetworkConfiguration
    kernel: KernelConfiguration

    cost: ClassVar[float] = NetworkConfiguration.cost

    def fit(
        self, transform: Transform, sample: LabelledSample, control: Control, share: float
    ) -> Kernel:
        guide = self.network.fit(transform, sample, control, share)
        return self.resume(guide, transform, sample, control, share)

    def resume(
        self,
        tried: Predictor,
        transform: Transform,
        sample: LabelledSample,
        control: Control,
        share: float,
    ) -> Kernel:
        """Fit along the directions of `tried`, which may itself be such a kernel."""
        subspace = _subspace_of(tried, transform, sample)
        kernel = self.kernel.fit(subspace, subspace.standardised(sample), control, share)
        return subspace.restored(kernel)


def subspace_candidate(trained: Candidate, sample: LabelledSample, control: Control) -> Candidate:
    """`trained` has a network for each fold. A fold's kernel follows only the one that left it out.

    The directions of a network that learnt a row would flatter the kernel on that row.
    """
    transform, some = trained.transform, sample.at_most(MOST_ROWS)
    networks, network = cast(Networks, trained.predictor), trained.configuration
    assert isinstance(network, NetworkConfiguration)
    subspace = _subspace_of(networks, transform, some)
    problem = subspace.standardised(some)
    settled = settle_kernel(KernelConfiguration(N_CENTRES), subspace, problem, control)
    tuned, kernel, _ = settled.validated(subspace, problem)
    configuration = SubspaceConfiguration(network, tuned)
    scores = torch.empty_like(trained.out_of_fold)
    for fold in range(sample.n_folds):
        member, left_out = members_of(networks, slice(fold, fold + 1)), sample.folds == fold
        fit = configuration.resume(member, transform, some.take(some.folds != fold), control, 1.0)
        scores[left_out] = in_batches(fit, in_batches(transform, sample.rows[left_out]))
    predictor = subspace.restored(kernel)
    return Candidate("kernel", trained.representation, transform, configuration, predictor, scores)


def _subspace_of(guide: Predictor, transform: Transform, sample: LabelledSample) -> _Subspace:
    """Take the gradients' principal axes, each stretched by the guide's slope along it."""
    sample = sample.at_most(GRADIENT_ROWS)
    inputs = transform(sample.rows).requires_grad_()
    assert sample.mask is not None
    with torch.enable_grad():
        scores = guide(inputs)
        parts = scores[:, 0].sum(), (scores * sample.mask)[:, 1:].sum()
        slopes = [torch.autograd.grad(part, inputs, retain_graph=True)[0] for part in parts]
    level, others = (slope / slope.norm().clamp_min(1e-12) for slope in slopes)
    axes, stretches = principal_axes(torch.cat([LEVEL_WEIGHT**0.5 * level, others]), MOST_AXES)
    # A flat guide has no direction, and a kernel still needs an input.
    axes = axes * stretches if len(stretches) else inputs.new_zeros(inputs.shape[1], 1)
    inputs, scores = inputs.detach(), scores.detach()
    axes = axes / (inputs @ axes).var(0, correction=0).sum().sqrt().clamp_min(1e-12)
    variances = scores.var(0, correction=0) + 1e-12
    spreads = (variances / variances.max() + LEAST_VARIANCE).sqrt()
    return _Subspace(transform, axes, scores.mean(0), spreads)
