"""From the columns that a format's parser found to the table that was asked for."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.tables.cells import Reading, blank_out, matches, n_present
from app.tables.columns import ColumnType
from app.tables.conversion import as_text, convert
from app.tables.dates import TIMESTAMP, utc_offsets
from app.tables.inference import infer, infer_declared, narrow
from app.tables.limits import Limits
from app.tables.native import in_one_piece, is_list, list_lengths, normalise, spread_lists
from app.tables.numbers import plain_numbers
from app.tables.table import Table
from lowfold.errors import InvalidInput, TooLarge, listed, quoted
from lowfold.frames.hints import other_cases
from lowfold.frames.lengths import (
    Padded,
    lacking_ends,
    list_positions,
    longer_list,
    longer_traces,
    padded_lists,
    short_list,
)
from lowfold.spelling import distinct_names, match_names, offsets_name, tidy_name

LONGEST_NAME = 1000
_INDEX_LEVEL = re.compile(r"__index_level_[0-9]+__")


@dataclass(frozen=True)
class Wanted:
    """Which columns to return: all, or those that a model expects and those to echo."""

    expect: Mapping[str, ColumnType] | None = None
    keep: Sequence[str] = ()
    optional: Collection[str] = ()
    """Those of the expected columns that a table may lack."""
    padded: Padded = ()
    """The channels whose last columns a table may lack. They come back empty."""

    @cached_property
    def names(self) -> dict[str, None]:
        return dict.fromkeys([*(self.expect or ()), *self.keep])

    @cached_property
    def blocks(self) -> dict[str, dict[str, int]]:
        """The expected positions of each column of lists."""
        return list_positions(self.expect or ())

    @cached_property
    def _folded(self) -> set[str]:
        return {name.casefold() for name in (*self.names, *self.blocks)}

    def names_it(self, name: str) -> bool:
        """Whether a column of this name, in any letter case, was asked for."""
        return name.casefold() in self._folded

    def includes(self, name: str) -> bool:
        return self.expect is None or self.names_it(name)


@dataclass
class ParsedColumns:
    """What a parser found. It may leave out the columns that are not wanted."""

    names: list[str]
    """The names of all the columns, from `name_columns`."""
    arrays: dict[str, pa.Array | pa.ChunkedArray]
    n_rows: int
    typed: Literal["nothing", "cells", "columns"]
    """What the format gives a type to: nothing in CSV, cells in JSON, columns in Parquet."""
    unnamed: set[str] = field(default_factory=set)
    """Columns that are row numbers if they hold distinct integers."""
    mixed: set[str] = field(default_factory=set)
    """Columns that are text only because their cells have different types."""
    file_rows: np.ndarray | None = None
    """Each row's place in the file, if empty rows between them were dropped."""
    already_read: Collection[str] = ()
    """The table's further columns, which the caller has read for itself."""


def name_columns(header: Sequence[str], reading: Reading) -> list[str]:
    """Return a tidy and different name for each column."""
    tidy = [tidy_name(name) for name in header]
    names = distinct_names(tidy)
    for position, (name, unique) in enumerate(zip(tidy, names, strict=True), 1):
        if len(name) > LONGEST_NAME or re.search(r"[\x00-\x1f\ud800-\udfff]", name):
            raise InvalidInput(
                "invalid_column_name",
                f"The name of column {position}, {quoted(name)}, has a control character or more "
                f"than {LONGEST_NAME:,} characters. Rename it.",
            )
        if name and unique != name:
            reading.remark("repeated_name", "a repeated name was given a number.", unique)
    return names


def index_columns(header: Sequence[str], names: Sequence[str]) -> set[str]:
    """Return the columns that are named as pandas and R name a frame's index."""
    return {names[0]} if header and header[0].strip() in ("", "Unnamed: 0") else set()


def assemble(parsed: ParsedColumns, wanted: Wanted, reading: Reading, limits: Limits) -> Table:
    """Give each wanted column its type. Empties `parsed.arrays` on the way, to save memory."""
    if not parsed.n_rows:
        raise no_rows()
    limits.check_table(parsed.n_rows, len(parsed.names))
    blocks: dict[str, str] = {}
    padded: set[str] = set()
    _respell_names(parsed, wanted)
    lengths = _measure_lists(parsed, wanted, reading, limits)
    columns = dict(_spread(parsed, wanted, lengths, blocks, padded))
    if wanted.padded:
        ends = lacking_ends(wanted.padded, {*columns, *parsed.already_read})
        columns |= dict.fromkeys(ends, pa.nulls(parsed.n_rows, pa.float64()))
        padded.update(ends)
        reading.notices += longer_traces(wanted.padded, parsed.names)
    limits.check_shape(parsed.n_rows, len(columns))
    if wanted.expect is None and not columns:
        raise InvalidInput("empty_table", "The table has no columns. Send at least one.")

    types = reading.options.column_types
    present = {*columns, *parsed.names}
    if unknown := [name for name in types if name not in present]:
        raise InvalidInput(
            "unknown_column",
            f"The `types` option names {listed(unknown)}, which the file does not have. "
            f"Its columns are {listed(parsed.names)}.",
        )
    kept = {name for name in columns if name in wanted.keep or blocks.get(name) in wanted.keep}
    kept_blocks = set(wanted.keep) & set(blocks.values())
    lacking = {name for name in wanted.optional if name not in columns and name not in wanted.keep}
    names = [name for name in wanted.names if name not in kept_blocks and name not in lacking]
    require(names, columns, parsed.names)
    order = columns if wanted.expect is None else [*names, *(n for n in columns if n in kept)]

    # A file in which every column is text, as some exports are, declares nothing.
    declares = parsed.typed != "nothing" and not all(map(_is_text, columns.values()))
    arrays, offsets = {}, {}
    for name in dict.fromkeys(order):
        given = columns.pop(name)
        is_checked = parsed.typed == "nothing"  # The parsers of text give valid text or numbers.
        cells = in_one_piece(given) if is_checked else normalise(name, given, reading)
        if wanted.expect and name in wanted.expect:
            cells = as_expected(name, cells, wanted.expect[name], reading)
        elif name in types:
            cells = _as_told(name, cells, types[name], reading)
        elif name in kept:
            cells = _unchanged(cells) if parsed.typed == "nothing" else cells
        elif pa.types.is_dictionary(given.type):
            cells = convert(name, cells, "category", reading)
        elif pa.types.is_string(cells.type):
            read = infer_declared if declares and name not in parsed.mixed else infer
            cells = _without_sentinels(read(name, cells, reading), reading)
        else:
            cells = _without_sentinels(cells, reading)
            if cells.type == pa.float64() and parsed.typed != "columns" and name not in blocks:
                cells = narrow(cells)
        if cells.type == pa.float64() and pc.is_inf(cells).true_count:
            reading.remark("infinite_values", "some numbers are infinite.", name)
        if cells.type == TIMESTAMP and (ahead := utc_offsets(given)) is not None:
            offsets[offsets_name(name)] = ahead
        arrays[name] = cells
    row_numbers = {name for name in parsed.unnamed if name in arrays and _counts_rows(arrays[name])}
    row_numbers.update(filter(_INDEX_LEVEL.fullmatch, arrays))
    return Table(
        arrays,
        parsed.n_rows,
        reading.warnings(),
        blocks=blocks,
        padded=padded,
        row_numbers=row_numbers,
        offsets=offsets,
        file_rows=parsed.file_rows,
        other_columns=[name for name in parsed.names if not wanted.includes(name)],
    )


def _respell_names(parsed: ParsedColumns, wanted: Wanted) -> None:
    """Give the wanted columns the letter case in which they were asked for."""
    matched = match_names([*(wanted.expect or ()), *wanted.blocks], parsed.names)
    matched |= match_names(wanted.keep, parsed.names)
    respelt = {name: given for name, given in matched.items() if name != given}
    parsed.arrays |= {name: parsed.arrays[given] for name, given in respelt.items()}
    for given in set(respelt.values()).difference(matched):
        del parsed.arrays[given]


def _measure_lists(
    parsed: ParsedColumns, wanted: Wanted, reading: Reading, limits: Limits
) -> dict[str, pa.Array]:
    """Return the lengths in each column of lists, having checked them before any is spread."""
    lengths = {n: list_lengths(n, c) for n, c in parsed.arrays.items() if is_list(c.type)}
    n_columns = len(parsed.arrays) - len(lengths)
    may_lack = set(parsed.names).union(*wanted.padded) if lengths else ()
    for name, counts in lengths.items():
        if not n_present(counts):
            continue
        shortest, longest = pc.min(counts).as_py(), pc.max(counts).as_py()
        try:
            limits.check_shape(parsed.n_rows, n_columns := n_columns + longest)
        except TooLarge as error:
            row = pc.index(counts, longest).as_py() + reading.first_row
            raise TooLarge(
                error.code,
                f"Column {quoted(name)} has a list of {longest:,} numbers in row {row}, and each "
                f"position becomes a column. {error.detail.partition('. ')[0]}. Shorten the lists.",
            ) from None
        if expected := wanted.blocks.get(name):
            n_read = max((i + 1 for n, i in expected.items() if n not in may_lack), default=0)
            if shortest < n_read:
                row = pc.index(counts, shortest).as_py() + reading.first_row
                raise short_list(name, shortest, longest, n_read, row)
            reading.notices += longer_list(name, longest, expected.values())
        elif shortest < longest:
            reading.notices.append(padded_lists(name, shortest, longest))
    return lengths


def _spread(
    parsed: ParsedColumns,
    wanted: Wanted,
    lengths: Mapping[str, pa.Array],
    blocks: dict[str, str],
    padded: set[str],
) -> Iterator[tuple[str, pa.Array]]:
    """Yield the columns, with one for each position of a list, which is entered in `blocks`.

    Those that some list does not reach are entered in `padded` too.
    """
    taken = set(parsed.names)
    for name in list(parsed.arrays):
        cells = parsed.arrays.pop(name)
        positions = spread_lists(cells, lengths[name]) if name in lengths else []
        if not positions:
            cells = pa.nulls(parsed.n_rows) if name in lengths else cells
            expected = wanted.blocks.get(name)
            if expected and not n_present(cells) and name not in (wanted.expect or ()):
                blocks.update(dict.fromkeys(expected, name))
                yield from ((position, cells) for position in expected if position not in taken)
            else:
                yield name, cells
            continue
        labels = [f"{name}[{index}]" for index in range(len(positions))]
        if label := next(filter(taken.__contains__, labels), None):
            raise InvalidInput(
                "repeated_name",
                f"The lists in {quoted(name)} would make a second column {quoted(label)}. "
                "Rename one of them.",
            )
        blocks.update(dict.fromkeys(labels, name))
        padded.update(labels[pc.min(lengths[name]).as_py() :])
        yield from zip(labels, positions, strict=True)


def require(names: Iterable[str], present: Mapping[str, object], header: Sequence[str]) -> None:
    """Refuse a table that lacks any of the names."""
    if absent := [name for name in names if name not in present]:
        noun, pronoun = ("columns", "them") if len(absent) > 1 else ("column", "it")
        hint = other_cases(absent, header)
        raise InvalidInput(
            "missing_columns",
            f"The table lacks the {noun} {listed(absent)}.{hint} Add {pronoun}, "
            "with empty cells where a value is unknown.",
        )


def no_rows() -> InvalidInput:
    return InvalidInput("empty_table", "The table has no rows. Send at least one row of data.")


def as_expected(name: str, cells: pa.Array, kind: ColumnType, reading: Reading) -> pa.Array:
    """Return the cells as a model reads them."""
    cells = _without_sentinels(cells, reading)
    return _without_sentinels(convert(name, cells, kind, reading), reading)


def _as_told(name: str, cells: pa.Array, kind: ColumnType, reading: Reading) -> pa.Array:
    cells = _without_sentinels(convert(name, cells, kind, reading), reading)
    if kind == "integer" and cells.type == pa.float64():
        inexact = pc.or_(
            pc.not_equal(cells, pc.floor(cells)), pc.greater(pc.abs(cells), 2.0**53 - 1)
        )
        why = "which cannot be held as an integer. Set the `types` option to `COLUMN:number`."
        if inexact.true_count:
            raise reading.fault("invalid_cell", name, cells, inexact, why)
        return cells.cast(pa.int64())
    return cells


def _unchanged(text: pa.Array) -> pa.Array:
    """Return text as numbers only if writing those numbers gives the same text."""
    text = blank_out(text, pc.equal(text, ""))
    values = plain_numbers(text, Reading())
    return narrow(values) if values is not None and as_text(values).equals(text) else text


def _without_sentinels(cells: pa.Array, reading: Reading) -> pa.Array:
    """Blank the numbers that the `missing` option names, however they were spelled."""
    if not reading.options.missing or cells.type not in (pa.float64(), pa.int64()):
        return cells
    words = pc.utf8_trim_whitespace(pa.array(reading.options.missing))
    if reading.decimal == ",":
        words = pc.replace_substring(words, ",", ".")
    sentinels = words.filter(matches(words, r"[+-]?([0-9]+\.?[0-9]*([eE][+-]?[0-9]+)?|inf)"))
    values = cells.cast(pa.float64(), safe=False)
    return blank_out(cells, pc.is_in(values, sentinels.cast(pa.float64())))


def _is_text(cells: pa.Array) -> bool:
    return cells.type in (pa.string(), pa.large_string(), pa.string_view(), pa.null())


def _counts_rows(cells: pa.Array) -> bool:
    return bool(cells.type == pa.int64() and pc.count_distinct(cells).as_py() == len(cells))
