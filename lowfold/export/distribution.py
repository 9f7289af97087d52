"""A generator, as a graph from random draws to rows."""

import math
import zlib
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from lowfold.distribution.columns import DAY, CategoryColumn, NumberColumn, Phase
from lowfold.distribution.model import DistributionModel
from lowfold.export import transport  # noqa: F401 (registers its graph)
from lowfold.export.encoding import CATEGORIES, NUMBERS
from lowfold.export.hashing import hash_rows
from lowfold.graph.builder import Graph
from lowfold.graph.draws import Draws, generated
from lowfold.graph.numerics import interpolate, step
from lowfold.graph.value import Value, joined


def write_distribution(graph: Graph, model: DistributionModel) -> None:
    numbers = [column for column in model.columns if isinstance(column, NumberColumn)]
    categories = [column for column in model.columns if isinstance(column, CategoryColumn)]
    graph.describe(
        numbers=[column.name for column in numbers],
        dates=[column.name for column in numbers if column.kind == "datetime"],
        categories=[column.name for column in categories],
        levels={c.name: [level for level in c.levels if level is not None] for c in categories},
    )
    draws = Draws(graph)
    outputs, kept = generated(model.generator, draws)
    kept = kept or outputs.for_each_row(np.ones((1, 1), bool))

    cells = None
    if numbers:
        cells = _numbers(numbers, outputs, draws.uniform(len(numbers)))
        graph.output("numbers", cells, np.float64, len(numbers), NUMBERS)
    chosen = [(column, _choice(column, outputs)) for column in categories]
    if chosen:
        texts = [at.look_up(np.array([level or "" for level in c.levels])) for c, at in chosen]
        graph.output("categories", joined(texts), object, len(texts), CATEGORIES)
    if len(model.withheld):
        hashes = outputs.for_each_row(np.zeros((1, 1), np.uint64))
        hashes = _hashes(hash_rows(cells, len(numbers)) if cells else hashes, chosen)
        kept = kept & (hashes.recoded(dict.fromkeys(model.withheld.tolist(), 1), 0) < 1)
    about = "Drop each row where this is false: its region has too many, or it is a real row."
    graph.output("kept", kept, bool, None, about)
    graph.input("normal", np.float64, max(draws.n_normal, 1), "Standard normal draws.")
    graph.input("uniform", np.float64, max(draws.n_uniform, 1), "Uniform draws from 0 to 1.")


def _numbers(columns: Sequence[NumberColumn], outputs: Value, uniform: Value) -> Value:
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
    first, knots = columns[0], [column.knots.numpy() for column in columns]
    sources = outputs.take([column.source for column in columns])
    if first.snaps:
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


def _choice(column: CategoryColumn, outputs: Value) -> Value:
    scores = outputs.span(column.source, column.source + len(column.levels))
    return (scores + column.offsets).op("ArgMax", axis=1)


def _hashes(hashes: Value, chosen: Sequence[tuple[CategoryColumn, Value]]) -> Value:
    """Add the categories to the numbers' hashes, as `row_hashes` does."""
    for column, at in chosen:
        checks = [math.nan if text is None else zlib.crc32(text.encode()) for text in column.levels]
        hashes = hash_rows(at.look_up(np.array(checks, np.float64)), 1, hashes)
    return hashes.cast(np.int64)
