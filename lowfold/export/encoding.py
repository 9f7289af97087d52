"""From a table's cells to a learner's inputs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from lowfold.export.hashing import hash_rows
from lowfold.export.signals import fill_signal
from lowfold.graph.builder import Graph
from lowfold.graph.numerics import solve
from lowfold.graph.value import Value, joined, through
from lowfold.preprocessing.blanking import PRECISION
from lowfold.preprocessing.categories import EMPTY, SAME_CODE, UNSEEN, Category
from lowfold.preprocessing.clocks import DAY_HOURS
from lowfold.preprocessing.cycles import YEAR
from lowfold.preprocessing.digit_dates import DAY_DIGITS, FIRST_YEAR, MONTH_STARTS
from lowfold.preprocessing.encoder import WILDEST, Encoder
from lowfold.preprocessing.numbers import Imputer, Scaler
from lowfold.preprocessing.repeated_times import RepeatedTime
from lowfold.preprocessing.texts import cannot_export

NUMBERS = (
    "A column for each name in the metadata's `numbers`. An empty cell is NaN, a boolean is 0 or "
    "1, a column in `dates` counts days since 1970-01-01 UTC, and one in `clocks` counts hours "
    "since midnight."
)
OFFSETS = (
    "A column for each name in the metadata's `offsets`: the hours by which that date's local "
    "time is ahead of UTC, or NaN if it has no offset."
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

    @cached_property
    def unknown(self) -> Value:
        empty = [codes.op("Equal", EMPTY) for codes in self.codes]
        if self.numbers:
            empty.append(~(self.numbers.op("Abs") < math.inf))
        share = joined(empty).cast(np.float64).sum(1) / float(len(self.encoder.columns))
        most = float(self.encoder.most_empty)
        return (share - most).op("Relu") / (1 - most or 1.0)

    def cell_distance(self) -> Value:
        encoder, inferred = self.encoder, self.unknown.op("Sign") + self.unknown
        if not self.numbers or not encoder.wild_overshoot:
            return inferred
        low, high = encoder.scaler.low, encoder.scaler.high
        known = (self.numbers.op("Abs") < math.inf) & (high > low)
        cells = known.choose(self.numbers, low)
        beyond = (cells - cells.clamp(low, high)).op("Abs") / (high - low).where(high > low, 1.0)
        wild = beyond.op("ReduceMax", [1]) / float(encoder.wild_overshoot)
        return inferred.op("Max", wild.op("Min", WILDEST))

    def hashes(self) -> Value:
        hashes = self.matrix.for_each_row(np.zeros((1, 1), np.uint64))
        if self.numbers:
            hashes = hash_rows(self.numbers, len(self.encoder.numbers))
        for codes in self.codes:
            hashes = hash_rows(codes.cast(np.float64), 1, hashes)
        return hashes


def read_cells(graph: Graph, encoder: Encoder) -> Cells:
    """Declare the inputs that the encoder needs, and encode them."""
    if encoder.texts:
        raise cannot_export([text.name for text in encoder.texts])
    categories, numbers, codes, parts = encoder.categories, None, [], []
    unseen: list[Value] = []
    graph.describe(
        numbers=encoder.numbers,
        dates=[name for name in encoder.dates if name not in dict(encoder.digits)],
        clocks=encoder.clocks,
        categories=[category.name for category in categories],
        levels={category.name: category.levels for category in categories},
    )
    if encoder.numbers:
        numbers = graph.input("numbers", np.float64, len(encoder.numbers), NUMBERS)
        numbers = _without_codes(encoder, _with_digit_dates(encoder, numbers))
        parts += _number_inputs(encoder, numbers, _offset_days(graph, encoder))
    if categories:
        texts = graph.input("categories", object, len(categories), CATEGORIES)
        codes = [_codes(category, texts.span(i, i + 1)) for i, category in enumerate(categories)]
        parts += map(_flags, categories, codes)
        # A column of ids has no levels, and only whether it is empty is read.
        has_levels = np.array([bool(category.levels) for category in categories])
        unseen.append(joined(codes).op("Equal", UNSEEN) & has_levels)
    for code in encoder.codes:
        assert numbers
        cells = numbers.take([code.column])
        flags = (cells - code.levels).op("Abs") < SAME_CODE
        parts.append(flags.cast(np.float64))
        unseen.append(~flags.any() & (cells.op("Abs") < math.inf))
    if unseen:
        about = "Whether the row has a level that training never saw, which may be a misspelling."
        graph.output("unseen_category", joined(unseen).any(), bool, None, about)
    return Cells(encoder, numbers, codes, joined(parts))


def _with_digit_dates(encoder: Encoder, values: Value) -> Value:
    for name, digits in encoder.digits:
        if name in encoder.dates:
            column = encoder.numbers.index(name)
            days = _digit_days(values.take([column]), digits)
            is_other = values.graph.value(np.arange(len(encoder.numbers)) != column)
            values = is_other.choose(values, days)
    return values


def _digit_days(values: Value, digits: int) -> Value:
    is_whole = values.op("Floor") >= values
    values = values if digits == DAY_DIGITS else values * 100.0 + 1.0
    months, year = (values / 100.0).op("Floor"), (values / 10_000.0).op("Floor")
    month, day = months - year * 100.0, values - months * 100.0
    at = (year - float(FIRST_YEAR)) * 12.0 + month - 1.0
    is_date = is_whole & (month >= 1.0) & (month < 13.0) & (day >= 1.0)
    is_date &= (at >= 0.0) & (at < len(MONTH_STARTS) - 1.0)
    at = is_date.choose(at, 0.0).cast(np.int64)
    days = at.look_up(MONTH_STARTS) + day - 1.0
    return (is_date & (days < at.look_up(MONTH_STARTS[1:]))).choose(days, math.nan)


def _without_codes(encoder: Encoder, values: Value) -> Value:
    for code in encoder.missing:
        is_other = (values - code.value).op("Abs") > PRECISION * abs(code.value)
        is_kept = is_other | ~np.isin(encoder.numbers, code.columns)
        values = is_kept.choose(values, math.nan)
    return values


def _offset_days(graph: Graph, encoder: Encoder) -> dict[int, Value]:
    """Declare the offsets if any cycle goes by local time, and return each such cycle's."""
    first = len(encoder.cycles) - encoder.n_local
    names = [encoder.numbers[column] for column, _ in encoder.cycles[first:]]
    if not (distinct := list(dict.fromkeys(names))):
        return {}
    graph.describe(offsets=distinct)
    hours = graph.input("offsets", np.float64, len(distinct), OFFSETS)
    days = hours.op("IsNaN").choose(0.0, hours) / DAY_HOURS
    return {i: days.take([distinct.index(name)]) for i, name in enumerate(names, first)}


def _held(encoder: Encoder, values: Value) -> Value:
    if (running := encoder.running) is None:
        return values
    leaders, positions = values.take(running.leaders), np.arange(len(encoder.numbers))
    lapses = ((leaders > running.last) & (leaders < math.inf)).choose(leaders - running.last, 0.0)
    lapses = values.graph.value(running.by_years).choose((lapses / YEAR).op("Ceil") * YEAR, lapses)
    sources = np.full(len(positions), len(running.columns))
    sources[list(running.columns)] = range(len(running.columns))
    held = values - joined([lapses, values.for_each_row(0.0)]).take(sources)
    for repeat in running.repeats:
        now, was = held.take([repeat.date]), values.take([repeat.date])
        is_moved = (now < was) & (positions == repeat.column)
        held += is_moved.choose(through(repeat, now) - through(repeat, was), 0.0)
    return held


def _number_inputs(encoder: Encoder, values: Value, offsets: Mapping[int, Value]) -> list[Value]:
    known = values.op("Abs") < math.inf
    held, values = known.choose(_held(encoder, values), 0.0), known.choose(values, 0.0)
    scaled, filled = through(encoder.scaler, held), known
    for signal in encoder.signals:
        scaled, filled = fill_signal(signal, encoder.scaler, scaled, filled)
    parts = [_filled(encoder.imputer, scaled, filled)]
    for i, (column, period) in enumerate(encoder.cycles):
        times = values.take([column]) + offsets[i] if i in offsets else values.take([column])
        angle = times * (2 * math.pi / period)
        parts += [known.take([column]).choose(angle.op(wave), 0.0) for wave in ("Sin", "Cos")]
    if encoder.gaps:
        parts.append((~known.take(encoder.gaps)).cast(np.float64))
    return parts


def _filled(imputer: Imputer, scaled: Value, known: Value) -> Value:
    """Infer the cells that are not known. Only the rows that have any pay for it."""
    if not (rank := imputer.loadings.shape[1]):
        return known.choose(scaled, imputer.mean)
    gappy = (~known).any().op("Squeeze", [1]).op("NonZero").op("Transpose")
    rows, present = scaled.op("GatherND", gappy), known.op("GatherND", gappy)
    loadings = scaled.graph.value(imputer.loadings)
    products = (loadings.unsqueeze(2) * loadings.unsqueeze(1)).op("Flatten")
    precision = (present.cast(np.float64) @ products).op("Reshape", [0, rank, rank])
    evidence = present.choose(rows - imputer.mean, 0.0) @ loadings
    system = joined([precision + imputer.noise * torch.eye(rank), evidence.unsqueeze(2)], axis=2)
    inferred = solve(system, rank) @ loadings.op("Transpose") + imputer.mean
    return scaled.op("ScatterND", gappy, present.choose(rows, inferred))


def _codes(category: Category, texts: Value) -> Value:
    return texts.recoded(
        {level: i for i, level in enumerate(category.levels)} | {"": EMPTY}, UNSEEN
    )


def _flags(category: Category, codes: Value) -> Value:
    flagged = np.array([*range(category.n_common), *[EMPTY] * category.has_empty], np.int64)
    return codes.op("Equal", flagged).cast(np.float64)


@through.register
def _repeated_time(repeat: RepeatedTime, days: Value) -> Value:
    return ((days / YEAR).op("Floor") if repeat.by_year else days) * repeat.slope


@through.register
def _scaler(scaler: Scaler, rows: Value) -> Value:
    return (rows.clamp(scaler.low, scaler.high) - scaler.centre) / scaler.scale
