"""From a generator's outputs to cells, as `distribution.columns` decodes them."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from lowfold.distribution.columns import DAY, CategoryColumn, NumberColumn, Phase
from lowfold.graph.numerics import interpolate, step
from lowfold.graph.value import Value, joined


def decoded_numbers(columns: Sequence[NumberColumn], outputs: Value, uniform: Value) -> Value:
    """Decode like columns together, so that a wide table does not make a long graph."""

    def likeness(i: int) -> tuple[bool, bool, int]:
        return columns[i].snaps, columns[i].kind == "datetime", i if columns[i].phases else -1

    order = sorted(range(len(columns)), key=likeness)
    groups = [[columns[i] for i in group] for _, group in groupby(order, likeness)]
    cells = joined([_alike(group, outputs) for group in groups]).take(np.argsort(order))
    drawn = np.array([column.gap_source is None for column in columns])
    signs = outputs.take([column.gap_source or 0 for column in columns])
    signs = outputs.graph.value(drawn).choose(uniform, signs)
    return (signs > np.array([float(column.gap_level) for column in columns])).choose(
        math.nan, cells
    )


def _alike(columns: Sequence[NumberColumn], outputs: Value) -> Value:
    first, knots = columns[0], [c.knots.numpy() for c in columns if c.knots is not None]
    sources = outputs.take([column.source for column in columns])
    if not knots:
        cells = sources
    elif first.snaps:
        cells = step(sources, knots)
    else:
        least, most = np.array([values[[0, -1]] for _, values in knots]).T
        cells = interpolate(sources, knots)
        for phase in first.phases:
            cells = _phased(phase, cells, outputs)
            turns = (cells < least).cast(np.float64) - (cells > most).cast(np.float64)
            cells = cells + turns * float(phase.period)
        cells = cells.clamp(least, most)
        steps = np.array([float(column.steps) for column in columns])
        cells = cells.graph.value(steps > 0).choose((cells * steps).op("Round") / steps, cells)
    if first.kind == "datetime":
        return (cells * DAY * 1e3).op("Round") / (DAY * 1e3)
    return cells


def _phased(phase: Phase, days: Value, outputs: Value) -> Value:
    def fraction(values: Value) -> Value:
        return values - values.op("Floor")

    sine, cosine = outputs.take([phase.source]), outputs.take([phase.source + 1])
    # `Atan` has no double form in onnxruntime. The angle only picks a knot.
    angle = (sine / cosine).cast(np.float32).op("Atan").cast(np.float64)
    turns = angle / (2 * math.pi) + (cosine < 0.0).choose(0.5, 0.0) - float(phase.start)
    wanted = step(fraction(turns), [phase.knots.numpy()]) + float(phase.start)
    period = float(phase.period)
    return days + (fraction(wanted - days / period + 0.5) - 0.5) * period


def decoded_category(column: CategoryColumn, outputs: Value) -> Value:
    texts = np.array([level or "" for level in column.levels])
    if column.offsets is None:
        return outputs.take([column.source]).cast(np.int64).look_up(texts)
    scores = outputs.span(column.source, column.source + len(column.levels))
    return (scores + column.offsets).op("ArgMax", axis=1).look_up(texts)
