"""Columns that sample a smooth curve, and the two corrections that chemometrics makes to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from scipy.signal import savgol_coeffs
from torch import Tensor

from lowfold.arrays import spread_rows
from lowfold.graph.value import Value
from lowfold.representations.features import Features
from lowfold.representations.pca import PrincipalAxes
from lowfold.representations.protocol import Representation, Transform
from lowfold.representations.rotation import Rotation
from lowfold.storage import stored

SHORTEST_SPECTRUM = 24
NEIGHBOUR_CORRELATION = 0.9
LINK_ROWS = 500


@dataclass(frozen=True)
class Spectrum(Rotation):
    start: int
    stop: int
    normalised: bool = False
    derivative: int = 0

    @property
    def linear(self) -> bool:
        return not self.normalised

    @classmethod
    def suited(cls, features: Features) -> Sequence[Representation]:
        if not (run := find_spectrum(features.numbers)):
            return []
        return [cls(*run, normalised, order) for normalised in (False, True) for order in range(3)]

    def block(self, features: Features) -> slice:
        return slice(self.start, self.stop)

    def front(self, features: Features) -> Transform | None:
        if not self.normalised:
            return None
        centre, scale = features.centre[self.block(features)], features.scale[self.block(features)]
        unit = scale.median()
        return RowNormaliser(
            self.start, ((centre - centre.mean()) / unit).float(), (scale / unit).float()
        )

    def principal_axes(self, centred: Tensor) -> tuple[Tensor, Tensor]:
        if not self.derivative:
            return super().principal_axes(centred)
        smooth = derivative_filter(centred.shape[1], self.derivative).to(centred)
        axes, deviations = super().principal_axes(torch.mm(smooth, centred.T).T)
        return torch.mm(smooth.t(), axes), deviations

    def starts(self, features: Features) -> Sequence[Representation]:
        return [self.whitened(features, 0.5)]

    def unreduced(self, features: Features) -> Representation | None:
        return PrincipalAxes(shared_unit=True).unreduced(features)

    def __str__(self) -> str:
        source = ("spectra", "first derivatives", "second derivatives")[self.derivative]
        return self.described(source + " after row normalisation" * self.normalised)


def find_spectrum(numbers: Tensor) -> tuple[int, int] | None:
    """Return the ends of the run of columns in which nearly all neighbours move together."""
    if numbers.shape[1] < SHORTEST_SPECTRUM:
        return None
    numbers = numbers[spread_rows(len(numbers), LINK_ROWS)]
    unit = torch.nn.functional.normalize(numbers - numbers.mean(0), dim=0)
    links = ((unit[:, 1:] * unit[:, :-1]).sum(0) > NEIGHBOUR_CORRELATION).nonzero()[:, 0].tolist()
    if len(links) < SHORTEST_SPECTRUM - 1 or len(links) < 0.9 * (links[-1] - links[0]):
        return None
    return links[0], links[-1] + 2


@stored("row_normaliser")
class RowNormaliser(Transform):
    """Gives each row's spectrum mean zero and deviation one, which removes scatter."""

    start: int
    centre: Tensor
    scale: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        stop = self.start + len(self.centre)
        spectra = torch.addcmul(self.centre, rows[:, self.start : stop], self.scale)
        return torch.nn.functional.layer_norm(spectra, spectra.shape[1:], eps=1e-10)

    def onnx(self, rows: Value) -> Value:
        length = len(self.centre)
        spectra = rows.span(self.start, self.start + length) * self.scale + self.centre
        centred = spectra - spectra.sum(1) / float(length)
        return centred / (centred.square().sum(1) / float(length) + 1e-10).op("Sqrt")


def derivative_filter(length: int, order: int) -> Tensor:
    """Return Savitzky and Golay's smoothed derivative as a sparse (positions, length) matrix."""
    window = 2 * min(max(length // 60, 3), 12) + 1
    taps = torch.from_numpy(savgol_coeffs(window, 2, deriv=order, use="dot")).float()
    positions = torch.arange(length - window + 1)
    columns = (positions[:, None] + torch.arange(window)).flatten()
    indices = torch.stack([positions.repeat_interleave(window), columns])
    return torch.sparse_coo_tensor(
        indices, taps.repeat(len(positions)), (len(positions), length), check_invariants=True
    )
