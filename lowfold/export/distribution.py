"""A generator, as a graph from random draws to rows."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from lowfold.distribution.clocks import HOUR
from lowfold.distribution.columns import CategoryColumn, NumberColumn
from lowfold.distribution.model import DistributionModel
from lowfold.distribution.row_filter import SPLITTER, RowFilter, text_hash
from lowfold.distribution.rules.cells import MILLISECONDS
from lowfold.distribution.rules.ruleset import Rules
from lowfold.export import autoregressive, transport  # noqa: F401 (each registers its graph)
from lowfold.export.columns import decoded_category, decoded_numbers
from lowfold.export.encoding import CATEGORIES, NUMBERS
from lowfold.export.hashing import hash_rows, scramble
from lowfold.graph.builder import Graph
from lowfold.graph.draws import Draws, generated
from lowfold.graph.value import Value, joined

KEPT = (
    "False where the draws gave no row, as it might be a real one, breaks a rule or lies where "
    "there are too many. Its cells are then all empty. Drop it."
)


@dataclass(frozen=True)
class RowValues:
    """Rows in a graph. Number columns share matrices, so a wide table makes no long graph."""

    numbers: Mapping[str, tuple[Value, int]]
    """Each one's matrix, and its position there."""
    categories: Mapping[str, Value]

    def matrix(self, names: Iterable[str]) -> Value:
        runs = groupby((self.numbers[name] for name in names), lambda place: place[0])
        return joined([matrix.take([i for _, i in run]) for matrix, run in runs])


def write_distribution(graph: Graph, model: DistributionModel) -> None:
    draws = Draws(graph)
    outputs, kept = generated(model.generator, draws)
    kept = kept or outputs.for_each_row(np.ones((1, 1), bool))
    rows = _decoded(model, outputs, draws)
    if model.rules.reads:
        rows, holds = _completed(model.rules, rows)
        kept = kept & holds if holds else kept
    if len(model.withheld):
        hashes = _hashes(model, rows, list(model.types), kept)
        kept = kept & ~_among(hashes, model.withheld.tolist())
    if model.filter:
        keys = _hashes(model, rows, model.filter.names, kept, rounded=True)
        kept = kept & _passes(model.filter, keys, draws)
    _write_rows(graph, model, rows, kept)
    graph.input("normal", np.float64, max(draws.n_normal, 1), "Standard normal draws.")
    graph.input("uniform", np.float64, max(draws.n_uniform, 1), "Uniform draws from 0 to 1.")


def _decoded(model: DistributionModel, outputs: Value, draws: Draws) -> RowValues:
    places = {}
    if numbers := [column for column in model.columns if isinstance(column, NumberColumn)]:
        matrix = decoded_numbers(numbers, outputs, draws.uniform(len(numbers)))
        places = {column.name: (matrix, i) for i, column in enumerate(numbers)}
    categories = [column for column in model.columns if isinstance(column, CategoryColumn)]
    return RowValues(places, {c.name: decoded_category(c, outputs) for c in categories})


def _completed(rules: Rules, free: RowValues) -> tuple[RowValues, Value | None]:
    """Return whole rows, and which of them keep the rules."""
    given = {name: free.categories.get(name) or free.matrix([name]) for name in rules.reads}
    whole, holds = rules.onnx(given)
    numbers, categories = dict(free.numbers), dict(free.categories)
    for name, kind in rules.types:
        if kind == "category":
            categories[name] = whole[name]
        elif kind == "number":
            numbers[name] = whole[name], 0
        else:
            steps = MILLISECONDS if kind == "datetime" else 1.0
            numbers[name] = (whole[name] * steps).op("Round") / steps, 0
    return RowValues(numbers, categories), holds


def _write_rows(graph: Graph, model: DistributionModel, rows: RowValues, kept: Value) -> None:
    numbers = [name for name, kind in model.types.items() if kind != "category"]
    categories = [name for name, kind in model.types.items() if kind == "category"]
    steps = {clock.name: clock.step for clock in model.clocks}
    graph.describe(
        numbers=numbers,
        dates=[name for name in numbers if model.types[name] == "datetime"],
        clocks=[name for name in numbers if name in steps],
        categories=categories,
        levels={name: model.levels[name] for name in categories},
        left_out=model.identifiers.names,
    )
    if numbers:
        cells = rows.matrix(numbers)
        if steps:
            cells = cells / np.array([HOUR / steps.get(name, HOUR) for name in numbers])
        graph.output("numbers", kept.choose(cells, math.nan), np.float64, len(numbers), NUMBERS)
    if categories:
        texts = kept.choose(joined([rows.categories[name] for name in categories]), np.array([""]))
        graph.output("categories", texts, object, len(categories), CATEGORIES)
    graph.output("kept", kept, bool, None, KEPT)


def _hashes(
    model: DistributionModel,
    rows: RowValues,
    names: Sequence[str],
    like: Value,
    *,
    rounded: bool = False,
) -> Value:
    """Do what `row_hashes` does. `like` is any value with as many rows."""
    hashes = like.for_each_row(np.zeros((1, 1), np.uint64))
    if numbers := [name for name in names if model.types[name] != "category"]:
        cells = rows.matrix(numbers)
        if rounded:
            split = cells * SPLITTER
            cells = cells.op("Equal", cells.op("Round")).choose(cells, split - (split - cells))
        hashes = hash_rows(cells, len(numbers))
    for name in names:
        if model.types[name] == "category":
            checks = {"": -1} | {level: text_hash(level) for level in model.levels[name]}
            codes = rows.categories[name].recoded(checks, -1).cast(np.float64)
            hashes = hash_rows((codes < 0.0).choose(math.nan, codes), 1, hashes)
    return hashes


def _among(hashes: Value, keys: list[int]) -> Value:
    return hashes.cast(np.int64).recoded(dict.fromkeys(keys, 1), 0) > 0


def _passes(row_filter: RowFilter, keys: Value, draws: Draws) -> Value:
    salted = scramble(keys + np.uint64(row_filter.salt))
    buckets = salted.op("Mod", np.uint64(len(row_filter.open))).cast(np.int64)
    is_open = buckets.look_up(row_filter.open)
    if not len(row_filter.common):
        return is_open
    is_common = _among(keys, row_filter.common.tolist())
    return (is_open & ~is_common) | (is_common & (draws.uniform(1) < row_filter.common_share))
