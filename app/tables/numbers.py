"""Numbers as people write them."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.tables.cells import (
    Reading,
    blank_out,
    matches,
    n_present,
    tidy_text,
    without_marks,
)
from app.tables.options import DecimalMark
from lowfold.frames.codes import MOST_CODES, ZERO_PADDED

EXACT_INTEGERS = 2**53
"""Below this size a float64 holds every whole number."""
PROBE_CELLS = 1024
"""How many of a column's first cells show whether a pass over all is worth trying."""

_CURRENCY = "[$€£¥₹₩₽₺₪¢]"


def _pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{thousands} '’][0-9]{{3}})+"
    lakhs = rf"[1-9][0-9]?(?:[{thousands}][0-9]{{2}})+[{thousands}][0-9]{{3}}"
    digits = rf"(?:[0-9]+|{grouped}|{lakhs})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return rf"[+-]?(?:(?:{digits})(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity))"


_PATTERNS: dict[DecimalMark, str] = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_WITH_POINT, _WITH_COMMA = re.compile(_PATTERNS["."]), re.compile(_PATTERNS[","])
_SIGNS = re.compile(rf"{_CURRENCY}|[%()−\s]")
_REWRITES = (
    ("−", "-"),
    (rf"^([(+-]?) ?{_CURRENCY} ?", r"\1"),
    (rf" ?{_CURRENCY}(\)?)$", r"\1"),
    (r" ?%(\)?)$", r"\1"),
    (r"^\(([0-9., ]+)\)$", r"-\1"),
    (r"^([0-9., ]+)-$", r"-\1"),
)


def looks_like_number(text: str) -> bool:
    bare = _SIGNS.sub("", text)
    return bool(_WITH_POINT.fullmatch(bare) or _WITH_COMMA.fullmatch(bare))


def usual_decimal(texts: Iterable[str]) -> DecimalMark | None:
    """Return the decimal mark of the cells that can be read only one way, if they agree."""
    marks: set[DecimalMark] = set()
    for text in texts:
        bare = _SIGNS.sub("", text)
        point, comma = _WITH_POINT.fullmatch(bare), _WITH_COMMA.fullmatch(bare)
        if bool(point) != bool(comma):
            marks.add("." if point else ",")
    return marks.pop() if len(marks) == 1 else None


def seldom_recur(cells: pa.Array) -> bool:
    """Whether so many of the first cells differ that they are no codes."""
    probe = cells[:PROBE_CELLS]
    return len(probe.unique()) > max(2 * MOST_CODES, 0.6 * n_present(probe))


def measurements(cells: pa.Array, reading: Reading) -> pa.Array | None:
    """Return plain numbers that are no codes, else None. Most cells of a large file go this way."""
    return plain_numbers(cells, reading) if seldom_recur(cells) else None


def plain_numbers(cells: pa.Array, reading: Reading) -> pa.Array | None:
    """Return text as float64 if it is all plain numbers that lose no digit by it, else None."""
    if reading.decimal == "," or (reading.decimal is None and reading.doubt_points):
        if pc.match_substring(cells, ".").true_count:
            return None
        if reading.decimal == ",":
            cells = pc.replace_substring(cells, ",", ".")
    values = _cast(cells)
    if values is None:
        values = _cast(cells := without_marks(tidy_text(cells, reading)))
    if values is None:
        return None
    if zero_padded(cells):
        return None
    sizes = np.abs(values.to_numpy(zero_copy_only=False))
    if sizes.max(initial=0) < EXACT_INTEGERS:  # Not so if there is a NaN.
        return values
    return None if (sizes >= EXACT_INTEGERS).any() else blank_out(values, pc.is_nan(values))


def _cast(cells: pa.Array) -> pa.Array | None:
    try:
        if len(cells) > PROBE_CELLS:  # A cast that fails is slow.
            cells[:64].cast(pa.float64())
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def zero_padded(cells: pa.Array) -> bool:
    """Whether any trimmed cell is written like 007 or 038.9, and none is negative."""
    # Looking at each cell's first two bytes is many times faster than matching it.
    _, offsets, text = cells.buffers()
    bounds = np.frombuffer(offsets, np.int32)[cells.offset :][: len(cells) + 1]
    starts = bounds[:-1][bounds[1:] - bounds[:-1] > 1]
    codes = np.frombuffer(text or b"", np.uint8)
    if not (codes[starts[codes[starts] == ord("0")] + 1] >= ord("0")).any():
        return False
    return (
        bool(matches(cells, ZERO_PADDED).true_count)
        and not matches(cells, "-[0-9]{2}.*").true_count
    )


def as_integers(values: pa.Array) -> pa.Array | None:
    """Return the numbers as int64 if all are whole and certainly unrounded, else None."""
    if pa.types.is_integer(values.type):
        return values
    array = values.to_numpy(zero_copy_only=False)
    if (array > np.floor(array)).any() or (np.abs(array) >= EXACT_INTEGERS).any():
        return None
    return values.cast(pa.int64())


def parse_numbers(name: str, cells: pa.Array, reading: Reading) -> pa.Array:
    """Return trimmed text as float64, or as int64 if it is all digits. Other text gives null."""
    bare = pc.utf8_normalize(cells, "NFKC")
    # NFKC turns full-width digits into digits, which is meant, and 10² into 102, which is not.
    bare = blank_out(bare, pc.match_substring_regex(cells, r"\p{No}"))
    for pattern, replacement in _REWRITES:
        bare = pc.replace_substring_regex(bare, pattern, replacement)
    valid = {mark: matches(bare, pattern) for mark, pattern in _PATTERNS.items()}
    decimal = reading.options.decimal or _settle_decimal(name, cells, bare, valid, reading)

    bare = blank_out(bare, pc.invert(valid[decimal]))
    bare = pc.replace_substring_regex(bare, rf"^\+|[ '’{',' if decimal == '.' else '.'}]", "")
    bare = pc.replace_substring(bare, ",", ".")
    percent = pc.and_(pc.match_substring(cells, "%"), bare.is_valid())
    if percent.true_count:
        # Moving the exponent gives the float nearest to 0.07, where 7 / 100 might not.
        bare = blank_out(bare, pc.and_(percent, pc.match_substring_regex(bare, "[a-zA-Z]")))
        bare = pc.if_else(percent, pc.binary_join_element_wise(bare, "e-2", ""), bare)
    elif matches(bare, "-?[0-9]{1,19}").true_count == n_present(bare):
        try:
            return bare.cast(pa.int64())
        except pa.ArrowInvalid:
            pass  # Past the range of int64.
    return bare.cast(pa.float64())


def _settle_decimal(
    name: str, cells: pa.Array, bare: pa.Array, valid: dict[DecimalMark, pa.Array], reading: Reading
) -> DecimalMark:
    """Choose the mark that reads more of the column, or else the one that the file uses."""
    n_point, n_comma = valid["."].true_count, valid[","].true_count
    if n_point != n_comma:
        return "." if n_point > n_comma else ","
    if reading.usual_decimal:
        return reading.usual_decimal
    marked = pc.match_substring_regex(bare, "[.,]" if reading.doubt_points else ",")
    two_ways = pc.and_(pc.and_(valid["."], valid[","]), marked)
    if two_ways.true_count and 2 * n_point > n_present(cells):
        raise reading.fault(
            "ambiguous_number",
            name,
            cells,
            two_ways,
            "where the mark could separate decimals or thousands. "
            "Set the `decimal` option to `.` or `,`.",
        )
    return "."


def check_one_unit(name: str, cells: pa.Array, reading: Reading) -> None:
    """Refuse a column of numbers in several currencies, and remark on percentages."""
    signs = pc.struct_field(pc.extract_regex(cells, f"(?P<sign>{_CURRENCY})"), "sign")
    currencies = signs.drop_null().unique()
    if len(currencies) > 1:
        raise reading.fault(
            "mixed_currencies",
            name,
            cells,
            pc.not_equal(signs, currencies[0]),
            f"after amounts in {currencies[0].as_py()}. Convert the column to one currency.",
        )
    if pc.match_substring(cells, "%").true_count:
        reading.remark("percentages", "percentages were read as fractions, so 5% is 0.05.", name)
