"""Chooses what each variable's network reads, and lays the rows out for training."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import linalg
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.distribution.autoregressive.conditional import ContinuousPart, atom_flags, read_inputs
from lowfold.distribution.autoregressive.location import fit_location
from lowfold.distribution.autoregressive.targets import Target

STATISTICS_ROWS = 8192
SUMMARY_PENALTY = 0.5
"""The ridge penalty of the summaries, for each feature a row."""
NEAR_SHARE = 0.6
"""Every variable's main feature is read while those take up to this share of the inputs. A
variable with no correlation may still matter, together with another."""


@dataclass(frozen=True)
class Design:
    """One variable, ready for its network to be trained."""

    target: Target
    inputs: Tensor
    summary: Tensor
    continuous: ContinuousPart | None
    """It has no knots yet."""
    intervals: Floats
    """(2, rows): as in `Location`, and from 0 to 1 where the state is not continuous."""


def designs(
    targets: Sequence[Target],
    unread: Sequence[Sequence[int]],
    n_learnt: int,
    most_inputs: int,
    n_components: int,
) -> Iterator[tuple[Design, Tensor]]:
    """Yield each design with its inputs. The first rows are learnt, and the rest held out.

    `unread` holds, for each target, the earlier ones that it is not shown.
    """
    n_rows, some = len(targets[0].states), min(n_learnt, STATISTICS_ROWS)
    features = torch.empty(sum(map(count_features, targets)), n_rows)
    standard = torch.empty(len(features), some)
    summaries = _summaries(targets, some)
    linear: list[int] = []
    main: list[int] = []
    at, sources = 0, np.repeat(np.arange(len(targets)), list(map(count_features, targets)))
    for target, hidden, (weights, own) in zip(targets, unread, summaries, strict=True):
        summary = torch.zeros(at)
        summary[linear] = torch.from_numpy(weights).float()
        relevance = (standard[:at] @ _standardised(own).T).abs().nan_to_num()
        relevance = torch.nn.functional.pad(relevance, (0, 1)).amax(1)
        relevance[main] += len(main) <= NEAR_SHARE * most_inputs
        is_read = torch.from_numpy(~np.isin(sources[:at], hidden))
        inputs, summary = relevance.argsort(descending=True, stable=True), summary * is_read
        inputs = inputs[is_read[inputs]][:most_inputs].sort().values
        values = read_inputs(features, inputs, summary)
        design = _design(target, inputs, summary, values, n_learnt, n_components)
        yield design, values

        cells, part = target.variable.cells, design.continuous
        parts = [atom_flags(target.variable.atoms[: target.n_flags], cells)]
        parts += [part.features(cells, part.location(values))] if part else []
        block = slice(at, at + count_features(target))
        features[block] = torch.from_numpy(np.vstack(parts))
        standard[block] = _standardised(features[block, :some])
        linear += (at + _linear_positions(design)).tolist()
        main += range(at, at + target.n_flags + bool(part))
        at = block.stop


def count_features(target: Target) -> int:
    return target.n_flags + len(target.curves)


def _design(
    target: Target,
    inputs: Tensor,
    summary: Tensor,
    values: Tensor,
    n_learnt: int,
    n_components: int,
) -> Design:
    intervals = np.repeat([[0.0], [1.0]], len(values), 1)
    if not target.margin:
        return Design(target, inputs, summary, None, intervals)
    rows = np.flatnonzero(target.continuous)
    location = fit_location(
        values.numpy()[rows].astype(np.float64),
        target.variable.cells[rows],
        rows < n_learnt,
        target.curves,
        target.n_scales,
    )
    intervals[:, rows] = location.intervals
    part = ContinuousPart(
        n_components,
        torch.from_numpy(location.slopes).float(),
        location.intercept,
        location.spread,
        torch.from_numpy(location.curves),
        torch.empty(2, 0),
        tie=target.tie,
    )
    return Design(target, inputs, summary, part, intervals)


def _linear_positions(design: Design) -> Integers:
    """Return where the target's linear features stand, now that its chosen scale is the first."""
    target = design.target
    positions = np.arange(target.n_flags + target.n_scales)
    if design.continuous:
        chosen = (target.curves[1:] == design.continuous.curves[1].numpy()).all(1).argmax()
        first, other = target.n_flags, target.n_flags + chosen
        positions[[first, other]] = other, first
    return positions


def _summaries(targets: Sequence[Target], n_rows: int) -> Iterator[tuple[Floats, Tensor]]:
    """Yield each variable's regression on all before it, and its own linear features.

    One Cholesky factor serves them all, since its leading blocks are those of the first features.
    """
    blocks = [target.linear_features()[:, :n_rows] for target in targets]
    centred = np.vstack(blocks)
    centred -= centred.mean(1, keepdims=True)
    gram = centred @ centred.T / n_rows
    factor = np.linalg.cholesky(gram + SUMMARY_PENALTY * len(gram) / n_rows * np.eye(len(gram)))
    at = 0
    for target, block in zip(targets, blocks, strict=True):
        weights, main = np.zeros(at), at + (target.n_flags if target.margin else 0)
        if at and len(block):
            weights = linalg.solve_triangular(factor[:at, :at].T, factor[main, :at])
        yield weights, torch.from_numpy(block).float()
        at += len(block)


def _standardised(features: Tensor) -> Tensor:
    """Scale rows to length one about their means, so that their products are correlations."""
    return torch.nn.functional.normalize(features - features.mean(1, keepdim=True), eps=1e-4)
