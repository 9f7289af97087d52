"""Number columns that are codes, such as postcodes: each value has an effect of its own.

A measurement's effect at one value is close to the line between its neighbours' effects. A code's
is not, by more than noise explains (the pseudo-residuals of Gasser, Sroka and Jennen-Steinmetz).
"""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from scipy import sparse, stats
from torch import Tensor

from lowfold.arrays import Floats, Integers, spread_rows
from lowfold.errors import Notice, listed
from lowfold.preprocessing.categories import fit_number_category
from lowfold.preprocessing.encoder import Encoder

FEWEST_LEVELS = 5
MOST_ROWS, MOST_CELLS = 50_000, 2**23
"""What the test looks at: enough rows for thousands of codes, and fewer in a wide table."""
MOST_CANDIDATES = 64
LONG_SERIES = 32
"""So many columns of whole numbers, with names that differ only by a number, are pixels, counts
or the like."""
MOST_ADJUSTED = 400
"""Inputs whose linear effects are taken out first. The cost grows with its square."""
MOST_RANKED = 64
"""Up to this many inputs, their ranks are taken out too, as a skewed column's effect is curved."""
STANDARD_ERRORS = 5.0
LEAST_GAIN = 0.02
"""The share of the unexplained variance that the values' own effects must account for."""
ROUGH_LEVELS, LEAST_ROUGHNESS = 3.0, 0.1
"""Own effects must be `ROUGH_LEVELS / levels` of the column's whole effect, and no less than the
other: over few values, a sharp curve looks rough as well."""


@dataclass(frozen=True)
class _Effects:
    gain: float
    """Zero unless the column passes the test."""
    fitted: Floats
    """(rows, outputs): the mean of each row's level."""


def read_code_columns(
    encoder: Encoder,
    frame: pd.DataFrame,
    rows: Tensor,
    responses: Tensor,
    groups: Integers,
    exclude: Collection[str] = (),
) -> tuple[Encoder, list[Notice]]:
    """Return an encoder that also reads as categories the number columns that are codes.

    `rows` is the frame as `encoder` encodes it, and `responses` (rows, outputs) may hold NaN.
    Without a notice, the encoder is the one given. Its hashes are the same in any case.
    """
    names = find_code_columns(encoder, frame, rows, responses, groups, exclude)
    if not names:
        return encoder, []
    columns = [encoder.numbers.index(name) for name in names]
    cells = encoder.cells(frame, names).T
    codes = tuple(map(fit_number_category, columns, cells))
    message = (
        f"The values in {listed(names)} act as codes: each has an effect of its own, which nearby "
        "values do not share. So they are also learnt as categories. Send them as you do now."
    )
    return replace(encoder, codes=codes), [Notice("code_columns", message)]


def find_code_columns(
    encoder: Encoder,
    frame: pd.DataFrame,
    rows: Tensor,
    responses: Tensor,
    groups: Integers,
    exclude: Collection[str] = (),
) -> tuple[str, ...]:
    """Return the columns that are codes. Each is tested net of those that passed before it."""
    some = spread_rows(len(rows), min(MOST_ROWS, max(MOST_CELLS // rows.shape[1], 2000)))
    candidates = _candidates(encoder, frame.iloc[some.numpy()], exclude)
    if not candidates:
        return ()
    groups, responses = groups[some.numpy()], responses[some]
    centred = (responses - responses.nanmean(0)).nan_to_num().double()
    centred /= centred.std().clamp_min(1e-300)
    residuals = (_residuals(rows[some], centred) * ~responses.isnan()).numpy()
    codes = []
    while candidates:
        effects = {name: _effects(cells, residuals, groups) for name, cells in candidates.items()}
        best = max(effects, key=lambda name: effects[name].gain)
        if not effects[best].gain:
            break
        if _shows_unadjusted(candidates.pop(best), residuals, centred.numpy()):
            codes.append(best)
            residuals = residuals - effects[best].fitted
    return tuple(name for name in encoder.numbers if name in codes)


def _candidates(
    encoder: Encoder, frame: pd.DataFrame, exclude: Collection[str]
) -> dict[str, Floats]:
    """Return the cells of the columns of whole numbers, or of times, whose values recur."""
    medians = zip(encoder.numbers, encoder.scaler.centre.tolist(), strict=True)
    possible = [name for name, median in medians if median.is_integer() or name in encoder.clocks]
    stems = {name: re.sub(r"\d+", "", name) for name in possible}
    lengths, left_out = Counter(stems.values()), {*exclude, *encoder.dates}
    names = [n for n, stem in stems.items() if lengths[stem] < LONG_SERIES and n not in left_out]
    cells = encoder.cells(frame, names)
    cells[np.isinf(cells)] = np.nan
    whole = np.flatnonzero(~(cells > np.floor(cells)).any(0) | np.isin(names, encoder.clocks))
    repeats = np.diff(np.sort(cells[:, whole], axis=0), axis=0) == 0
    n_recurring = (repeats[1:] & ~repeats[:-1]).sum(0) + repeats[0]
    # A column that is mostly zero is a count or an amount.
    n_recurring[2 * (cells[:, whole] == 0).sum(0) > len(cells)] = 0
    ranked = np.argsort(-n_recurring, kind="stable")[:MOST_CANDIDATES]
    return {names[i]: cells[:, i] for i in whole[ranked[n_recurring[ranked] >= FEWEST_LEVELS]]}


def _residuals(rows: Tensor, centred: Tensor) -> Tensor:
    """Return what a ridge fit leaves of centred responses."""
    centred = centred.float()
    if rows.shape[1] <= MOST_RANKED:
        rows = torch.cat([rows, torch.from_numpy(stats.rankdata(rows.numpy(), axis=0)).float()], 1)
    inputs = torch.nn.functional.normalize(rows - rows.mean(0), dim=0).float()
    n_kept = min(MOST_ADJUSTED, len(rows) // 4, inputs.shape[1])
    inputs = inputs[:, (inputs.T @ centred).square().sum(1).topk(n_kept).indices]
    gram = (inputs.T @ inputs).double() + 1e-3 * torch.eye(n_kept)
    weights: Tensor = torch.linalg.solve(gram, (inputs.T @ centred).double()).float()
    return (centred - inputs @ weights).double()


def _means(values: Floats, labels: Integers) -> Floats:
    """Shapes: (rows, outputs), (rows,) -> (labels, outputs)."""
    members = sparse.csc_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))
    means: Floats = np.asarray(members @ values) / np.bincount(labels)[:, None]
    return means


def _effects(cells: Floats, residuals: Floats, groups: Integers) -> _Effects:
    values, level_of_row = np.unique(cells, return_inverse=True)
    # The rows of one group that share a value count as one observation of it.
    pairs, pair_of_row = np.unique(groups * len(values) + level_of_row, return_inverse=True)
    observed, level = _means(residuals, pair_of_row), pairs % len(values)
    counts, means = np.bincount(level), _means(observed, level)
    scatter = _means(np.square(observed - means[level]).sum(1, keepdims=True), level)[:, 0]
    tested = (counts >= 2) & ~np.isnan(values)
    gain = 0.0
    if tested.sum() >= FEWEST_LEVELS:
        own = _own_variance(values[tested], counts[tested], means[tested], scatter[tested])
        gain = own * counts[tested].sum() / max(np.square(observed).sum(), 1e-30)
    return _Effects(gain if gain >= LEAST_GAIN else 0.0, means[level_of_row])


def _shows_unadjusted(cells: Floats, residuals: Floats, responses: Floats) -> bool:
    """Whether the responses have the own effects too, as far as their noise lets one see.

    If not, the adjustment made them: other columns are curved functions of this one.
    """
    known = ~np.isnan(cells)
    values, level = np.unique(cells[known], return_inverse=True)
    counts, lines = np.bincount(level), _off_line(values)
    weights = 1 / (lines.power(2) @ (1 / counts))
    own, means = lines @ _means(residuals[known], level), _means(responses[known], level)
    contrast = lines.T @ (weights[:, None] * own)
    error = np.sqrt(
        (contrast**2 / counts[:, None] * (responses[known] - means[level]).var(0)).sum()
    )
    return bool((contrast * means).sum() + 2 * error >= 0.5 * weights @ np.square(own).sum(1))


def _off_line(values: Floats) -> sparse.csr_array:
    """Return the map from effects to their departures from the line between their neighbours.

    Shapes: (levels,) -> (levels - 2, levels), with rows of length one.
    """
    before = (values[2:] - values[1:-1]) / (values[2:] - values[:-2])
    bands = np.stack([-before, np.ones(len(before)), before - 1])
    shape = (len(before), len(values))
    return sparse.diags_array(
        bands / np.linalg.norm(bands, axis=0), offsets=[0, 1, 2], shape=shape
    ).tocsr()


def _own_variance(values: Floats, counts: Integers, means: Floats, scatter: Floats) -> float:
    """Return the variance of the levels' own effects, or zero if noise or a curve may explain it.

    `means` is (levels, outputs), and `scatter` each level's mean squared distance from its mean.
    """
    lines, errors = _off_line(values), scatter / (counts - 1)
    carry = lines.power(2)
    noise, pooled = carry @ errors, carry @ (scatter @ counts / (counts - 1).sum() / counts)
    excess = np.square(lines @ means).sum(1) - noise
    # Weighted by rows, but a very common value, such as zero in a count, is still only one.
    sizes = np.minimum(counts, 2 * np.median(counts))
    weights = 1 / (carry @ (1 / sizes))
    weights /= weights.sum()
    centre = np.average(means, axis=0, weights=sizes)
    whole = np.average(np.square(means - centre).sum(1) - errors, weights=sizes)
    # One step or spike in a curve makes up to three values look rough.
    spread = np.sort(weights * excess)[: len(excess) - min(len(values) // 3, 3)].sum()
    error = 2 * np.linalg.norm(weights * np.maximum(noise, pooled))
    is_rough = weights @ excess >= max(ROUGH_LEVELS / len(values), LEAST_ROUGHNESS) * whole
    return float(spread) if is_rough and spread > STANDARD_ERRORS * error else 0.0
