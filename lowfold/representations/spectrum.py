"""Columns that sample a smooth curve, and the two corrections that chemometrics makes to them."""

import torch
from scipy.signal import savgol_coeffs
from torch import Tensor

from lowfold.arrays import spread_rows
from lowfold.representations.grid import Grid
from lowfold.storage import stored

SHORTEST_SPECTRUM = 24
NEIGHBOUR_CORRELATION = 0.9
LINK_ROWS = 500


def find_spectrum(numbers: Tensor) -> Grid | None:
    """Return the run of columns in which nearly all neighbours are strongly correlated."""
    if numbers.shape[1] < SHORTEST_SPECTRUM:
        return None
    numbers = numbers[spread_rows(len(numbers), LINK_ROWS)]
    unit = torch.nn.functional.normalize(numbers - numbers.mean(0), dim=0)
    links = ((unit[:, 1:] * unit[:, :-1]).sum(0) > NEIGHBOUR_CORRELATION).nonzero()[:, 0].tolist()
    if len(links) < SHORTEST_SPECTRUM - 1 or len(links) < 0.9 * (links[-1] - links[0]):
        return None
    return Grid(links[0], 1, links[-1] + 2 - links[0])


@stored("row_normaliser")
class RowNormaliser:
    """Gives each row's spectrum mean zero and deviation one, which removes scatter."""

    start: int
    centre: Tensor
    scale: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        stop = self.start + len(self.centre)
        spectra = torch.addcmul(self.centre, rows[:, self.start : stop], self.scale)
        return torch.nn.functional.layer_norm(spectra, spectra.shape[1:], eps=1e-10)


def fit_normaliser(spectrum: Grid, centre: Tensor, scale: Tensor) -> RowNormaliser:
    centre, scale = centre[spectrum.block], scale[spectrum.block]
    unit = scale.median()
    return RowNormaliser(
        spectrum.start, ((centre - centre.mean()) / unit).float(), (scale / unit).float()
    )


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
