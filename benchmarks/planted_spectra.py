"""Generated spectra whose target is read from three known peaks."""

import numpy as np
import pandas as pd

FIRST, LAST = 1000.0, 2000.0
N_PLANTED, N_DISTRACTORS = 3, 6
WIDTHS = (4.0, 12.0)
"""A peak's standard deviation, in nanometres."""
BASELINE, SCATTER, NOISE = 5.0, 0.05, 0.02
"""Beside a planted peak's spread of one. A distractor's is two."""


def planted_spectra(
    n_rows: int, n_columns: int, seed: int, curved: bool = False
) -> tuple[pd.DataFrame, list[float]]:
    """Return the rows and the planted peaks' wavelengths, which differ from seed to seed.

    With `curved`, the target has a square and a product of the peaks' heights.
    """
    random = np.random.default_rng(seed)
    n_peaks, axis = N_PLANTED + N_DISTRACTORS, np.linspace(FIRST, LAST, n_columns)
    slots = random.permutation(n_peaks) + random.uniform(0.2, 0.8, n_peaks)
    centres, widths = FIRST + (LAST - FIRST) * slots / n_peaks, random.uniform(*WIDTHS, n_peaks)
    peaks = np.exp(-0.5 * ((axis - centres[:, None]) / widths[:, None]) ** 2)
    amounts = random.normal(size=(n_rows, n_peaks))
    heights = 6 + amounts * np.repeat([1, 2], [N_PLANTED, N_DISTRACTORS])
    curves = np.polynomial.legendre.legvander(np.linspace(-1, 1, n_columns), 3).T
    baselines = BASELINE * random.normal(size=(n_rows, 4)) / [1, 2, 4, 8] @ curves
    spectra = (20 + baselines + heights @ peaks) * random.lognormal(0, SCATTER, (n_rows, 1))
    spectra += NOISE * random.normal(size=spectra.shape)
    a, b, c = amounts.T[:N_PLANTED]
    target = a + 0.6 * b**2 + 0.7 * c * (1 + 0.5 * a) if curved else a - 0.8 * b + 0.6 * c
    frame = pd.DataFrame(spectra, columns=[f"nm{round(place, 2):g}" for place in axis])
    target += 0.1 * random.normal(size=n_rows)
    return frame.assign(target=target), centres[:N_PLANTED].tolist()
