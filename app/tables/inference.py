"""Which type a column of text is, when nobody has said.

No two different cells become equal, and none becomes missing, where they may be codes.
"""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.tables.cells import (
    Reading,
    blank_out,
    matches,
    n_present,
    tidy_text,
    unread,
    without_marks,
    without_missing_words,
)
from app.tables.conversion import not_of_type, parse_booleans, unify_text
from app.tables.dates import TIMESTAMP, all_months, mostly_dates, parse_dates, without_day_zero
from app.tables.numbers import (
    PROBE_CELLS,
    as_integers,
    check_one_unit,
    looks_like_number,
    parse_numbers,
    plain_numbers,
    seldom_recur,
    zero_padded,
)
from lowfold.errors import InvalidInput, listed, quoted
from lowfold.frames.codes import (
    MOST_CODES,
    RECURRENCE,
    Spelling,
    are_fixed_point,
    twins,
    twins_are_codes,
    word_as_level,
)
from lowfold.spelling import MONTHS, NEVER_MISSING

STRAY_SHARE = 0.1
"""Text in up to this share of a column's cells is a slip. More makes it a column of text."""
MOST_STRAY_WORDS = 3
"""This few different words among measurements are slips too, however often they occur."""
MOST_TWINS = 5
"""More numbers than this in two spellings come of two ways of writing, and need no warning."""
_DATE_WORDS = "|".join(["q", "mon", "tue", "wed", "thu", "fri", "sat", "sun", *MONTHS])
_MAY_BE_A_VALUE = re.compile(rf"(?i)\W*\d|(?:true|false|.?inf(?:inity)?)$|(?:{_DATE_WORDS}).*\d")
_ISO_DAY = re.compile(r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}")
_LONG_DIGITS = "[+-]?[0-9]{16,}"
_AS_NUMBERS = "To read them as numbers, set the `types` option to `COLUMN:number`."
_AS_TEXT = "To keep them as they are, set the `types` option to `COLUMN:category`."


def narrow(values: pa.Array) -> pa.Array:
    """Return numbers as integers if all are whole: a file of text has no other way to say so."""
    integers = as_integers(values) if n_present(values) else None
    return values if integers is None else integers


def infer(name: str, raw: pa.Array, reading: Reading) -> pa.Array:
    """Return text as the type that it spells."""
    if (plain := _plainly_typed(raw, reading)) is not None:
        return plain
    text = tidy_text(raw, reading)
    cells = without_missing_words(text)
    if n_present(cells):
        if (times := without_day_zero(cells)) is not cells:
            return times
        if mostly_dates(cells) or all_months(cells):
            moments = parse_dates(name, cells, reading)
            if moments.null_count == cells.null_count:
                return moments
            if 2 * n_present(moments) > n_present(cells):
                raise not_of_type(name, cells, unread(cells, moments), "datetime", reading)
            return unify_text(text)

    marked = without_marks(text)
    words = unread(marked, cells)
    if words.true_count:  # "none" is no missing cell, and the others are doubtful.
        cells = pc.if_else(pc.is_in(text, pa.array(NEVER_MISSING)), text, cells)
    booleans = parse_booleans(cells, strict=True)
    if n_present(cells) and booleans.null_count == cells.null_count:
        return booleans
    values = _numbers(name, cells, marked, reading)
    if values is None:
        return unify_text(text)
    if words.true_count:
        message = f"{listed(text.filter(words).unique().to_pylist())} was read as a missing cell."
        reading.remark("read_as_missing", f"{message} {_AS_TEXT}", name)
    return narrow(values)


def infer_declared(name: str, raw: pa.Array, reading: Reading) -> pa.Array:
    """Return what a file declares to be text as text, unless it is dates or measurements."""
    trial = replace(reading, remarks={})
    try:
        cells = infer(name, raw, trial)
    except InvalidInput:
        if mostly_dates(raw):
            raise
        cells = None
    varied = cells is None or pc.count_distinct(cells).as_py() > MOST_CODES
    if cells is not None:
        is_measured = cells.type == pa.float64() and (varied or not n_present(cells))
        if is_measured or cells.type in (TIMESTAMP, pa.string()):
            for code, message in trial.remarks:
                reading.remark(code, message, name)
            return cells
    if varied:
        message = f"numbers that the file holds as text were read as a category. {_AS_NUMBERS}"
        reading.remark("read_as_category", message, name)
    return unify_text(tidy_text(raw, reading))


def _plainly_typed(raw: pa.Array, reading: Reading) -> pa.Array | None:
    """Return a column of plain numbers, booleans, words or days, as most are, or else None."""
    if len(raw) <= PROBE_CELLS:  # In a wide table, each further call on a column counts.
        values = plain_numbers(raw, reading)
        if values is not None:
            return narrow(values) if _vary(values) or not _has_twins(raw, values) else None
    elif seldom_recur(raw):
        values = plain_numbers(raw, reading)
        return None if values is None else narrow(values)
    encoded = raw.dictionary_encode()  # Cells that recur are typed from one of each.
    values = plain_numbers(encoded.dictionary, reading)
    if values is not None and not _has_twins(encoded.dictionary, values):
        return narrow(values).take(encoded.indices)
    levels = tidy_text(encoded.dictionary, reading)
    words = without_marks(levels)
    if (booleans := parse_booleans(words, strict=True)).null_count == words.null_count < len(words):
        return booleans.take(encoded.indices)
    texts = without_missing_words(words).drop_null().to_pylist()
    if texts and not any(map(_MAY_BE_A_VALUE.match, texts)):
        return unify_text(levels).take(encoded.indices)
    if texts and all(map(_ISO_DAY.fullmatch, texts)):
        with suppress(pa.ArrowInvalid):
            return words.cast(TIMESTAMP).take(encoded.indices)
    return None


def _has_twins(cells: pa.Array, values: pa.Array) -> bool:
    """Whether some number may have two spellings."""
    if values.null_count:  # NA and an empty cell are no twins.
        cells, values = cells.filter(values.is_valid()), values.drop_null()
    return len(cells.unique()) > len(values.unique())


def _vary(values: pa.Array) -> bool:
    """Whether so many of the numbers differ that two spellings of one would not make them codes."""
    ordered = np.sort(values.to_numpy(zero_copy_only=False))
    n_values = int(np.count_nonzero(ordered[1:] > ordered[:-1])) + 1
    return n_values == len(values) or n_values > max(MOST_CODES, len(values) / RECURRENCE)


def _numbers(name: str, cells: pa.Array, marked: pa.Array, reading: Reading) -> pa.Array | None:
    """Return the cells as numbers, or None if they are a category.

    `marked` still has the words, such as None, that may mean a missing cell or a level.
    """
    values = plain_numbers(cells, reading)
    if values is None:
        if not matches(cells, r"[^\pL]*(?:[eE][^\pL]+)?|(?i:[+-]?inf(?:inity)?)").true_count:
            _remark_on_units(name, cells, reading)
            return None
        values = parse_numbers(name, cells, reading)
    spellings = _spellings(marked, values)
    n_words = unread(cells, values).true_count
    if n_words and not word_as_level(spellings):
        _refuse_slips(name, cells, values, reading)
        if n_present(values) >= n_words:
            advice = reading.advice_on(cells.filter(unread(cells, values))[0].as_py())
            message = f"numbers among text were read as a category. {advice}"
            reading.remark("read_as_category", message.strip(), name)
        return None
    if why := _why_codes(cells, values, spellings):
        if n_present(values):
            reading.remark("read_as_category", f"{why}, so it is a category. {_AS_NUMBERS}", name)
        return None

    groups = twins(spellings)
    if 0 < len(groups) <= MOST_TWINS and n_present(cells) >= RECURRENCE * len(spellings):
        message = (
            f"cells such as {listed(cell.text for cell in groups[0])} were read as one number."
        )
        reading.remark("numbers_merged", f"{message} {_AS_TEXT}", name)
    if pa.types.is_floating(values.type) and matches(cells, _LONG_DIGITS).true_count:
        message = "whole numbers of 16 digits or more, among fractions, may have been rounded."
        reading.remark("numbers_rounded", message, name)
    check_one_unit(name, cells, reading)
    return values


def _why_codes(cells: pa.Array, values: pa.Array, spellings: list[Spelling]) -> str | None:
    if word := word_as_level(spellings):
        return f"{quoted(word)} stands among a few numbers"
    if zero_padded(cells) and not are_fixed_point(
        cells.drop_null().unique().to_pylist(), n_present(cells)
    ):
        return "some digits have leading zeros"
    are_digits = pa.types.is_floating(values.type) and not matches(cells, "[+-]?[0-9]+").false_count
    if are_digits and matches(cells, _LONG_DIGITS).true_count:
        return "its whole numbers are too long to hold exactly"
    if (groups := twins(spellings)) and twins_are_codes(spellings, groups):
        return f"{listed(cell.text for cell in groups[0])} would be one number"
    return None


def _spellings(cells: pa.Array, values: pa.Array) -> list[Spelling]:
    """Return the different cells. Among very many, only long digits could be told from numbers."""
    if pc.count_distinct(cells).as_py() > 100 * MOST_CODES:
        others = blank_out(cells, pc.invert(matches(cells, _LONG_DIGITS)))
        if pa.types.is_integer(values.type) or not n_present(others):
            return []
        cells = others
    counts = cells.drop_null().value_counts()
    texts = counts.field("values")
    numbers = values.take(pc.index_in(texts, cells)).to_pylist()
    return list(map(Spelling, texts.to_pylist(), counts.field("counts").to_pylist(), numbers))


def _refuse_slips(name: str, cells: pa.Array, values: pa.Array, reading: Reading) -> None:
    """Refuse words that are mistakes among numbers, rather than levels of a category."""
    bad = unread(cells, values)
    words, numbers = cells.filter(bad), values.drop_null()
    if looks_like_number(words[0].as_py()) and matches(cells, "[0-9.,+-]+").false_count == 0:
        why = (
            "whose decimal mark is not the column's. Fix the cell, or set the `decimal` "
            "option, or set the `types` option to `COLUMN:category`."
        )
        raise reading.fault("invalid_cell", name, cells, bad, why)
    n_levels, n_words = len(numbers.unique()), len(words.unique())
    if n_levels <= MOST_CODES:
        whole = as_integers(numbers) is not None
        compound = matches(words, r"[0-9]+(?:\s*[-;,/|&]\s*[0-9]+)+|[0-9]+\+|[<>]=?\s*[0-9]+")
        recurring = len(words) > 1 and len(numbers) >= (n_levels + 1 if whole else 2 * n_levels)
        recurring &= len(words) > n_words or not reading.advice_on(words[0].as_py())
        if recurring or (whole and compound.true_count == len(words)):
            return
    if len(words) <= STRAY_SHARE * (len(words) + len(numbers)) or (
        n_words <= MOST_STRAY_WORDS and (len(numbers) > len(words) or n_levels > MOST_CODES)
    ):
        raise not_of_type(name, cells, bad, "number", reading)


def _remark_on_units(name: str, cells: pa.Array, reading: Reading) -> None:
    with_unit = matches(cells, r"-?[0-9][0-9.,]*\s?[\pL°][\pL°/²³]{0,5}")
    if with_unit.true_count == n_present(cells) and pc.count_distinct(cells).as_py() > MOST_CODES:
        reading.remark(
            "read_as_category",
            "numbers followed by a unit were read as a category. "
            "Move the unit to the header to have them read as numbers.",
            name,
        )
