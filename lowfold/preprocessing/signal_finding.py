"""Finds the signals among a table's columns, and how to read each. It reads no labels."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import spread_rows
from lowfold.errors import InvalidInput, quoted
from lowfold.preprocessing.encoder import Encoder, number_cells
from lowfold.preprocessing.numbers import IMPUTER_ROWS
from lowfold.preprocessing.series import numbered_series
from lowfold.preprocessing.signal_limits import (
    USUAL,
    has_one_unit,
    peaks_wander,
    with_shared_limits,
)
from lowfold.preprocessing.signals import Signal, nearest_known

SHORTEST_SIGNAL = 12
LONGEST_SIGNAL = 100_000
"""As many as the columns that the service takes by default."""
LOOKED_AT_CELLS, LOOKED_AT_ROWS = 2**17, (40, 400)
LOOKED_AT_LENGTH, READ_STRETCHES = 1024, 4
LAGS = (1, 2, 3, 4)
SIGNIFICANT = 5.0
"""Standard errors by which neighbours must be more alike, or less, than other pairs of columns."""
JUDGED_ALONE = 16
"""Up to so many channels are also judged one by one."""
BRIDGED = 2
"""Interpolation is judged on a cell from those so far to either side, since gaps come in runs."""
LOW_RANK = 0.01
"""Where the imputer's factors leave less of the variance than this, as in spectra, they can tell
a whole empty end."""
MANY_LENGTHS = 5
FEW_LEVELS = 11
"""Ratings and flags repeat so often that a held last value does not tell where a trace ended."""


def with_signals(encoder: Encoder, frame: pd.DataFrame) -> Encoder:
    """Return the encoder of these rows, knowing their signals."""
    times = {*encoder.dates, *encoder.clocks}
    names = {i: name for i, name in enumerate(encoder.numbers) if name not in times}
    require_short_signals(list(names.values()), frame.__getitem__)
    by_length: dict[int, list[list[int]]] = defaultdict(list)
    for series in numbered_series(names, SHORTEST_SIGNAL):
        by_length[len(series)].append(series)
    if not by_length:
        return encoder
    n_rows = int(np.clip(LOOKED_AT_CELLS // len(names), *LOOKED_AT_ROWS))
    cells = torch.from_numpy(encoder.cells(frame.iloc[spread_rows(len(frame), n_rows).numpy()]))
    scaled, signals, scaler = encoder.scaler(cells), [], encoder.scaler
    runs = [run for run in map(torch.tensor, by_length.values()) if _has_order(scaled[:, run])]
    residuals = _residuals(encoder, scaled, min(len(frame), IMPUTER_ROWS)) if runs else scaled
    gappy = torch.ones(len(encoder.numbers), dtype=torch.bool)
    gappy[list(encoder.complete)] = False
    for columns in runs:
        centre, scale = scaler.centre[columns], scaler.scale[columns]
        traces = scaled[:, columns] * scale + centre
        unexplained = _share(residuals[:, columns] * scale, traces)
        signals.append(signal := _signal(columns, traces, unexplained))
        for channel, deviations in zip(columns, (traces - centre).unbind(1), strict=True):
            is_ragged = signal.padded and gappy[channel[[0, -1]]].any()
            shifts = is_ragged or (unexplained > LOW_RANK and peaks_wander(deviations))
            if shifts and has_one_unit(scaler, channel):
                scaler = with_shared_limits(scaler, channel, cells[:, channel], gappy[channel])
    filled = [
        signal.columns.flatten().tolist()
        for signal in signals
        if signal.padded and not _has_few_levels(cells[:, signal.columns])
    ]
    gaps = set(encoder.gaps).difference(*filled)
    return replace(encoder, signals=tuple(signals), scaler=scaler, gaps=tuple(sorted(gaps)))


def _has_few_levels(cells: Tensor) -> bool:
    return len(pd.unique(cells[cells.isfinite()].numpy())) <= FEW_LEVELS


def _has_order(scaled: Tensor) -> bool:
    """Many faint channels show it together, but a dead or noisy one can hide another's."""
    alone = scaled.split(1, dim=1) if 1 < scaled.shape[1] <= JUDGED_ALONE else ()
    return any(map(_is_ordered, (scaled, *alone)))


def _is_ordered(scaled: Tensor) -> bool:
    """Say whether neighbours are related unlike other pairs, in their values or their sizes.

    The columns of an embedding are numbered too. Shapes: (rows, channels, length).
    """
    scaled = _busy_stretch(scaled).float()
    centred = (scaled - scaled.nanmean(0)).nan_to_num()
    shuffled = torch.from_numpy(np.random.default_rng(0).permutation(scaled.shape[2]))
    for values in (centred, centred.abs() - centred.abs().mean(0)):
        unit = torch.nn.functional.normalize(values, dim=0)
        near, far = (
            [(some[..., lag:] * some[..., :-lag]).sum(0).flatten() for lag in LAGS]
            for some in (unit, unit[..., shuffled])
        )
        usual = torch.cat(far)
        for links in near:
            error = (links.var() / len(links) + usual.var() / len(usual)).sqrt()
            if (links.mean() - usual.mean()).abs() > SIGNIFICANT * error:
                return True
    return False


def _busy_stretch(scaled: Tensor) -> Tensor:
    """Return the first stretch of the traces that is not mostly padding or silence."""
    stretches = torch.split(scaled, LOOKED_AT_LENGTH, dim=2)
    counts = [int((stretch.abs() > 0).sum()) for stretch in stretches]
    return stretches[next(i for i, count in enumerate(counts) if 2 * count >= max(counts))]


def _residuals(encoder: Encoder, scaled: Tensor, n_learnt: int) -> Tensor:
    """Return what the imputer's factors leave of each known cell, enlarged as for a fresh row."""
    centred = encoder.imputer.fill(scaled.float()) - encoder.imputer.mean
    axes = torch.nn.functional.normalize(encoder.imputer.loadings, dim=0)
    free = (1 - axes.shape[1] / n_learnt) * (1 - axes.shape[1] / len(axes))
    return (centred - centred @ axes @ axes.T) / free + (scaled - scaled)


def _share(errors: Tensor, traces: Tensor) -> float:
    """Return the errors' share of the variance. Shapes: (rows, channels, any length) twice."""
    variances = (traces - traces.nanmean(0)).square().nanmean((0, 2))
    return float((errors.square().nanmean((0, 2)) / variances).nanmean())


def _signal(columns: Tensor, traces: Tensor, unexplained: float) -> Signal:
    """Choose how to fill its empty cells, given the share that the imputer leaves unexplained."""
    bridges = (traces[..., : -2 * BRIDGED] + traces[..., 2 * BRIDGED :]) / 2
    interpolated = _share(traces[..., BRIDGED:-BRIDGED] - bridges, traces) < unexplained
    before, after = nearest_known(~traces.isnan().all(1))
    lengths = (before[:, -1] - after[:, 0] + 1).clamp_min(0)
    is_short = (lengths > 0) & (lengths < traces.shape[2] - 1)
    padded = len(lengths[is_short].unique()) >= MANY_LENGTHS or (
        unexplained > LOW_RANK and (interpolated or float(is_short.double().mean()) >= USUAL)
    )
    return Signal(columns, interpolated, padded)


def require_short_signals(names: Sequence[str], read: Callable[[list[str]], pd.DataFrame]) -> None:
    """Refuse a signal past the limit among these number columns, having `read` only parts."""
    if len(names) <= LONGEST_SIGNAL:
        return
    for series in numbered_series(dict(enumerate(names)), SHORTEST_SIGNAL):
        if len(series) <= LONGEST_SIGNAL:
            continue
        stretches = torch.tensor(series).split(LOOKED_AT_LENGTH)
        chosen = torch.cat([stretches[i] for i in spread_rows(len(stretches), READ_STRETCHES)])
        some = [names[column] for column in chosen.tolist()]
        cells = torch.from_numpy(number_cells(read(some), some, ()))
        cells = cells[spread_rows(len(cells), LOOKED_AT_ROWS[1])]
        if _is_ordered(cells.masked_fill(cells.isinf(), torch.nan)[:, None]):
            raise InvalidInput(
                "signal_too_long",
                f"The columns {quoted(names[series[0]])} to {quoted(names[series[-1]])} are a "
                f"signal of {len(series):,} values, and the limit is {LONGEST_SIGNAL:,}. Average "
                "neighbouring values, or cut each trace into windows.",
            )
