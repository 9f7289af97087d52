"""The figures of a fit, and how those of targets that were fitted apart become one set."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import numpy as np

from lowfold.arrays import Flags, Floats, Integers
from lowfold.control import CurvePoint
from lowfold.errors import Notice
from lowfold.intervals import Interval
from lowfold.risk_curve import RiskCurve
from lowfold.supervised.calibration.quantiles import QuantileMetrics
from lowfold.supervised.forecasting.later_rows import LaterRows
from lowfold.supervised.importance.entries import Importance, Profile, average_importance
from lowfold.supervised.lipschitz import Lipschitz
from lowfold.supervised.metrics import Metrics, RegressionMetrics

MetricsT = TypeVar("MetricsT", bound=Metrics)


@dataclass(frozen=True)
class HeldOut:
    """Predictions from fits that did not learn the row."""

    positions: Integers
    """Where each row is in the frame."""
    tested: Flags
    """The rows behind the metrics."""
    truth: Floats
    """NaN where a row lacks a target, or does not test it."""
    values: Floats


@dataclass(frozen=True)
class Figures:
    n_rows: int
    metrics: Metrics
    by_target: list[RegressionMetrics]
    baseline: Metrics
    difference: Metrics
    """The metrics less the baseline's, paired by row."""
    held_out: HeldOut
    later_rows: LaterRows[Metrics] | None
    quantiles: list[QuantileMetrics]
    lipschitz: Lipschitz
    curve: list[CurvePoint]
    risk_curve: RiskCurve | None
    importance: list[Importance]
    profiles: list[Profile]
    warnings: list[Notice]


def pooled(parts: Sequence[Figures], order: Sequence[int]) -> Figures:
    """Join several heads' figures. The curves are the first head's.

    `order` says where each of the user's targets is among those of the parts in turn.
    """
    if len(parts) == 1:
        return parts[0]
    sizes = [len(part.by_target) for part in parts]
    by_target = [metrics for part in parts for metrics in part.by_target]
    uppers = [part.lipschitz.upper for part in parts if part.lipschitz.upper is not None]
    return replace(
        parts[0],
        n_rows=max(part.n_rows for part in parts),
        metrics=average_metrics([part.metrics for part in parts], sizes),
        by_target=[by_target[i] for i in order],
        baseline=average_metrics([part.baseline for part in parts], sizes),
        difference=average_metrics([part.difference for part in parts], sizes, rms=False),
        held_out=_held_out([part.held_out for part in parts], order),
        later_rows=_later_rows(parts),
        quantiles=[entry for part in parts for entry in part.quantiles],
        lipschitz=Lipschitz(
            math.hypot(*uppers) if len(uppers) == len(parts) else None,
            max(part.lipschitz.lower for part in parts),
        ),
        importance=average_importance([part.importance for part in parts], sizes),
        profiles=list({each.column: each for part in parts for each in part.profiles}.values()),
        warnings=list(dict.fromkeys(notice for part in parts for notice in part.warnings)),
    )


def average_metrics(parts: Sequence[MetricsT], sizes: Sequence[int], rms: bool = True) -> MetricsT:
    """Average over targets, of which each part has `sizes`. With `rms`, so the RMSE's square."""
    averages: dict[str, Any] = {
        field.name: average_interval(
            [getattr(part, field.name) for part in parts],
            sizes,
            power=2 if rms and field.name == "rmse" else 1,
        )
        for field in fields(parts[0])
    }
    return replace(parts[0], **averages)


def average_interval(
    parts: Sequence[Interval | None], sizes: Sequence[int], power: int = 1
) -> Interval | None:
    """Average the ends too, which holds however the parts' errors go together."""
    if len(parts) == 1 or None in parts:
        return None if None in parts else parts[0]
    figures = np.array([(p.estimate, p.lower, p.upper) for p in parts if p], dtype=np.float64)
    estimate, *ends = (np.average(figures**power, 0, sizes) ** (1 / power)).tolist()
    return Interval(estimate, *(None if math.isnan(end) else end for end in ends))


def _held_out(parts: Sequence[HeldOut], order: Sequence[int]) -> HeldOut:
    positions = np.unique(np.concatenate([part.positions for part in parts]))
    tested = np.isin(positions, np.concatenate([part.positions[part.tested] for part in parts]))
    columns = []
    for part in parts:
        cells = np.full((2, len(positions), part.truth.shape[1]), np.nan)
        at = positions.searchsorted(part.positions)
        alike = part.tested == tested[at]
        cells[:, at[alike]] = part.truth[alike], part.values[alike]
        columns.append(cells)
    truth, values = np.concatenate(columns, axis=2)[..., order]
    return HeldOut(positions, tested, truth, values)


def _later_rows(parts: Sequence[Figures]) -> LaterRows[Metrics] | None:
    """Average over the targets that were tested on the latest rows."""
    tested = [(part.later_rows, len(part.by_target)) for part in parts if part.later_rows]
    if not tested:
        return None
    studies, sizes = zip(*tested, strict=True)
    first: LaterRows[Metrics] = studies[0]
    return replace(
        first,
        start=min(study.start for study in studies if study.column == first.column),
        n_test=max(study.n_test for study in studies),
        metrics=average_metrics([study.metrics for study in studies], sizes),
        baseline=average_metrics([study.baseline for study in studies], sizes),
        difference=average_metrics([study.difference for study in studies], sizes, rms=False),
    )
