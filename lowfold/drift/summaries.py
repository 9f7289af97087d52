"""What a model stores of its training rows, so that later rows can be compared with them."""

from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Floats, Integers, spread_rows
from lowfold.drift.categories import LevelSummary, read_levels, summarise_levels
from lowfold.drift.dependence import (
    ASSUMED_GROUPS,
    ASSUMED_REPLICATES,
    Dependence,
    assumed_dependence,
    design_effect,
    fit_dependence,
    group_size,
    run_inflation,
)
from lowfold.drift.histograms import N_CUTS, Histograms
from lowfold.drift.lags import LagSummary, summarise_lags
from lowfold.drift.manifold import share_past_fences
from lowfold.drift.numbers import NumberSummaries, summarise_numbers
from lowfold.drift.predictions import PredictionSummary
from lowfold.drift.texts import TextSummary, summarise_text
from lowfold.drift.timelines import Timelines, find_timelines, named_timelines
from lowfold.geometry.support import Support
from lowfold.preprocessing.encoder import Encoder
from lowfold.preprocessing.numbers import IMPUTER_ROWS
from lowfold.storage import stored

MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 50_000, 1000, 2**23
"""The number columns are summarised on so many rows: fewer in a wide table, down to a floor."""
EVEN_RANGE = 4.2
"""In deviations. Evenly spread cells span 3.5, which the scaler's limits tell to a fifth."""
ASSUMED_OUTSIDE = 0.02
"""The most that the scaler can have left outside its limits."""


@stored("summaries")
class Summaries:
    n_rows: int
    """Those that the number columns were summarised on."""
    group_size: float
    """Among those rows."""
    least_inflation: float
    """So many rows count as one in every column, since like rows stood next to each other."""
    dependence: Dependence
    numbers: NumberSummaries
    levels: tuple[LevelSummary, ...]
    """The encoder's categories, and then its codes."""
    texts: tuple[TextSummary, ...]
    timelines: Timelines
    past_fences: float
    """The share of fresh rows that should pass a fence of the support."""
    own_off: float = 0.0
    """The share of the training rows that the support marks. In a wide table it can be large."""
    predictions: tuple[PredictionSummary, ...] = ()
    lags: tuple[LagSummary, ...] = ()

    def completed(
        self, support: Support, rows: Tensor, predictions: tuple[PredictionSummary, ...]
    ) -> Self:
        """Add what only the fitted model can tell. Shapes: (training rows, encoded inputs)."""
        some = rows[spread_rows(len(rows), FEWEST_ROWS)]
        off = support(some, some.new_zeros(len(some), 1))[1]
        return replace(self, own_off=float(off.double().mean()), predictions=predictions)

    def independent_rows(self, correlations: Floats) -> Floats:
        """Return what the rows are worth, in columns with these correlations within groups."""
        return self.n_rows / design_effect(self.group_size, correlations, self.least_inflation)


def summarise_rows(
    encoder: Encoder,
    frame: pd.DataFrame,
    positions: Integers,
    groups: Integers,
    time: str | None = None,
) -> Summaries:
    """The training rows are at `positions` in the frame, and each has a number in `groups`."""
    most = int(np.clip(MOST_CELLS // max(len(encoder.numbers), 1), FEWEST_ROWS, MOST_ROWS))
    some = spread_rows(len(positions), most).numpy()
    sample = frame if len(some) == len(frame) else frame.iloc[positions[some]]
    # Known groups explain their own runs, and a thinned sample has shorter ones.
    runs = run_inflation(encoder, frame, positions[np.sort(np.unique(groups, True)[1])])
    least_inflation = 1 + (runs - 1) * len(some) / len(positions)
    numbers = summarise_numbers(encoder, sample, groups[some], least_inflation)
    coded = [encoder.numbers[code.column] for code in encoder.codes]
    rows = frame[[*encoder.columns[len(encoder.numbers) :], *coded]].iloc[positions]
    return Summaries(
        n_rows=len(some),
        group_size=group_size(groups[some]),
        least_inflation=least_inflation,
        dependence=fit_dependence(encoder, frame, positions, groups),
        numbers=numbers,
        levels=tuple(summarise_levels(cells, groups, some) for cells in read_levels(encoder, rows)),
        texts=tuple(summarise_text(text, rows[text.name].dropna()) for text in encoder.texts),
        timelines=find_timelines(encoder, sample, numbers.histograms, time),
        past_fences=share_past_fences(encoder, sample, groups[some]),
        lags=tuple(summarise_lags(encoder, sample, groups[some])),
    )


def summaries_from_encoder(encoder: Encoder, n_rows: int) -> Summaries:
    """Return the little that is known of the rows of a model from 0.1.0, which stored none."""
    n_rows, width, scaler = max(n_rows, ASSUMED_GROUPS), len(encoder.numbers), encoder.scaler
    means, shares = torch.zeros(2, width, N_CUTS + 1)
    means[:, 0], shares[:, 0] = encoder.imputer.mean, 1
    empty = torch.full((width,), torch.nan)
    empty[list(encoder.complete)] = 0
    varies = (scaler.high > scaler.low).float()
    numbers = NumberSummaries(
        Histograms(torch.full((width, N_CUTS), torch.inf), shares, means),
        variances=varies,
        empty=empty,
        outside=ASSUMED_OUTSIDE * varies,
        correlations=torch.ones(width),
    )
    # A level with no input was seen once, or was too rare for one.
    known = [(len(c.levels), len(c.levels) - c.n_common, c.has_empty) for c in encoder.categories]
    known += [(len(code.levels), n_rows, True) for code in encoder.codes]
    levels = tuple(
        LevelSummary(
            torch.full((n_levels,), torch.nan), None if gaps else 0.0, min(n_rare / n_rows, 1), 1.0
        )
        for n_levels, n_rare, gaps in known
    )
    n_rows = min(n_rows, IMPUTER_ROWS)
    inflation = min(ASSUMED_REPLICATES, n_rows / ASSUMED_GROUPS)
    ranges = ((scaler.high - scaler.low) / (2 * scaler.scale)).numpy()
    timelines = named_timelines(encoder, (ranges < EVEN_RANGE) & ~np.isin(scaler.centre, (0, 1)))
    dependence = assumed_dependence(encoder)
    return Summaries(n_rows, 1.0, inflation, dependence, numbers, levels, (), timelines, 1.0)
