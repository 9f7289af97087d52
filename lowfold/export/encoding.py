"""From a table's cells to a learner's inputs."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from lowfold.export.hashing import hash_rows
from lowfold.graph.builder import Graph
from lowfold.graph.numerics import solve
from lowfold.graph.value import Value, joined, through
from lowfold.preprocessing.categories import EMPTY, UNSEEN, Category
from lowfold.preprocessing.encoder import Encoder
from lowfold.preprocessing.numbers import Filler, Scaler
from lowfold.representations.feature_map import View
from lowfold.representations.grid import FAINTEST, Edges
from lowfold.representations.spectrum import RowNormaliser

NUMBERS = (
    "A column for each name in the metadata's `numbers`. An empty cell is NaN, a boolean is 0 or "
    "1, and a column in `dates` counts days since 1970-01-01 UTC."
)
CATEGORIES = (
    "A column for each name in the metadata's `categories`, spelt as in `levels`. An empty cell "
    "is the empty string."
)


@dataclass(frozen=True)
class Cells:
    """A graph's inputs, and what the encoder makes of them."""

    encoder: Encoder
    numbers: Value | None
    codes: list[Value]
    """For each category, (rows, 1): the position among its levels."""
    matrix: Value

    def hashes(self) -> Value:
        hashes = self.matrix.for_each_row(np.zeros((1, 1), np.uint64))
        if self.numbers:
            hashes = hash_rows(self.numbers, len(self.encoder.numbers))
        for codes in self.codes:
            hashes = hash_rows(codes.cast(np.float64), 1, hashes)
        return hashes


def read_cells(graph: Graph, encoder: Encoder) -> Cells:
    """Declare the inputs that the encoder needs, and encode them."""
    categories, numbers, codes, parts = encoder.categories, None, [], []
    graph.describe(
        numbers=encoder.numbers,
        dates=encoder.dates,
        categories=[category.name for category in categories],
        levels={category.name: category.levels for category in categories},
    )
    if encoder.numbers:
        numbers = graph.input("numbers", np.float64, len(encoder.numbers), NUMBERS)
        parts += _number_inputs(encoder, numbers)
    if categories:
        texts = graph.input("categories", object, len(categories), CATEGORIES)
        codes = [_codes(category, texts.span(i, i + 1)) for i, category in enumerate(categories)]
        parts += [_flags(*own) for own in zip(categories, codes, strict=True)]
        # A column of ids has no levels, and only whether it is empty is read.
        unseen = joined(codes).op("Equal", UNSEEN) & np.array([bool(c.levels) for c in categories])
        about = "Whether the row has a level that training never saw, which may be a misspelling."
        graph.output("unseen_category", unseen.any(), bool, None, about)
    return Cells(encoder, numbers, codes, joined(parts))


def _number_inputs(encoder: Encoder, values: Value) -> list[Value]:
    known = values.op("Abs") < math.inf
    values = known.choose(values, 0.0)
    parts = [_filled(encoder.filler, through(encoder.scaler, values), known)]
    for column, days in encoder.cycles:
        angle = values.take([column]) * (2 * math.pi / days)
        parts += [known.take([column]).choose(angle.op(wave), 0.0) for wave in ("Sin", "Cos")]
    if encoder.gaps:
        parts.append((~known.take(encoder.gaps)).cast(np.float64))
    return parts


def _filled(filler: Filler, scaled: Value, known: Value) -> Value:
    """Infer the cells that are not known. Only the rows that have any pay for it."""
    if not (rank := filler.loadings.shape[1]):
        return known.choose(scaled, filler.mean)
    gappy = (~known).any().op("Squeeze", [1]).op("NonZero").op("Transpose")
    rows, present = scaled.op("GatherND", gappy), known.op("GatherND", gappy)
    loadings = scaled.graph.value(filler.loadings)
    products = (loadings.unsqueeze(2) * loadings.unsqueeze(1)).op("Flatten")
    precision = (present.cast(np.float64) @ products).op("Reshape", [0, rank, rank])
    evidence = present.choose(rows - filler.mean, 0.0) @ loadings
    system = joined([precision + filler.noise * torch.eye(rank), evidence.unsqueeze(2)], axis=2)
    inferred = solve(system, rank) @ loadings.op("Transpose") + filler.mean
    return scaled.op("ScatterND", gappy, present.choose(rows, inferred))


def _codes(category: Category, texts: Value) -> Value:
    return texts.recoded(
        {level: i for i, level in enumerate(category.levels)} | {"": EMPTY}, UNSEEN
    )


def _flags(category: Category, codes: Value) -> Value:
    flagged = np.array([*range(category.n_common), *[EMPTY] * category.has_empty], np.int64)
    return codes.op("Equal", flagged).cast(np.float64)


@through.register
def _scaler(scaler: Scaler, rows: Value) -> Value:
    return (rows.clamp(scaler.low, scaler.high) - scaler.centre) / scaler.scale


@through.register
def _row_normaliser(normaliser: RowNormaliser, rows: Value) -> Value:
    start, length = normaliser.start, len(normaliser.centre)
    spectra = rows.span(start, start + length) * normaliser.scale + normaliser.centre
    centred = spectra - spectra.sum(1) / float(length)
    return centred / (centred.square().sum(1) / float(length) + 1e-10).op("Sqrt")


@through.register
def _edges(edges: Edges, rows: Value) -> Value:
    """`Conv` has no double form in onnxruntime, so each position's window is gathered."""
    (height, n_down), (n_across, width) = edges.down.shape, edges.across.shape
    cells = rows.span(edges.start, edges.start + len(edges.centre)) * edges.scale + edges.centre
    pictures = rows.graph.value(edges.down) @ cells.op("Reshape", [-1, n_down, n_across])
    places = np.arange(height * width).reshape(height, width)
    windows = np.lib.stride_tricks.sliding_window_view(places, (3, 3)).reshape(-1, 9)
    patches = (pictures @ edges.across).op("Flatten").take(windows)
    units = (patches @ edges.filters.flatten(1).T).op("Relu").op("Transpose", perm=[0, 2, 1])
    return (units @ edges.regions + FAINTEST).op("Sqrt").op("Flatten")


@through.register
def _view(view: View, rows: Value) -> Value:
    parts = []
    if view.axes.shape[1]:
        parts.append((through(view.front, rows) if view.front else rows) @ view.axes)
    parts.append(rows.take(view.kept))
    if len(view.ramp_columns):
        start, stop = view.ramp_knots
        parts.append((rows.take(view.ramp_columns).clamp(start, stop) - start) / (stop - start))
    return (joined(parts) - view.mean) * view.gain
