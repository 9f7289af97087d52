"""Numbers such as -999 that stand for a missing value.

A code is told by its spelling and by standing apart from its column's other values. The plainer
the spelling, the further apart it must stand. Zero is never a code.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from lowfold.arrays import Flags, Floats, Integers
from lowfold.preprocessing.blanking import PRECISION
from lowfold.preprocessing.blanking import holds_code as holds_code
from lowfold.preprocessing.cells import column_blocks, number_cells
from lowfold.spelling import number_text

MOST_CODES = 6
"""Values at each end of a column that may be codes, or stray cells beyond one."""
MANY_VALUES = 10
"""A column with fewer different values may be a scale or a design, with any levels at all."""
HUGE = 1e20
FAR_TAILS = 6.0
"""A gap of this many of the tail's own mean excesses has a chance of e⁻⁶ in that tail."""
NEAR_TAILS, COMMON_SHARE = 2.0, 0.02
"""A smaller gap will do for a value that this share of the rows hold, or that is a code in other
columns. A rare one that near may be a top code, and so a real amount."""
SCALE_SPANS = 5.0
"""How many times their range away from a few values a code must be."""
EMPTY_ROWS = 40
"""Below a column that is otherwise never negative, the gap up from a plain code would hold this
many rows if each step of it were as common as the code."""
PLAIN_SPANS = 50.0
"""How many times the other values' range away a round positive number must be: prizes and
limits are round too."""
COLUMNS_A_COINCIDENCE = 50
"""For so many columns, a short code needs one more cell."""
SPIKE = 4
"""Among a column's real values, a known code has this many times the rows of any neighbour."""

_SURVEY_CODES = (-9, -8, -7)
_STAKES = (-1, -10, -100)
"""What a bet loses. In most rows, just below the winnings, these are real."""
_LIMITS = {2.0**bits - less for bits in (15, 16, 31, 32, 63) for less in (0, 1)}
_NINES = re.compile(r"99+(\.9+)?|9+[78]|99+[56]|999\.25|888+|777+|9\.99+")


@dataclass(frozen=True)
class _Tally:
    values: Floats
    """A column's different finite values, in order."""
    counts: Integers


def find_missing_codes(values: Floats, known: Collection[float] = ()) -> tuple[float, ...]:
    """Return one column's codes. `known` are those of the table's other columns."""
    tally = _tally(values)
    apart = _standing_apart(tally, known)
    codes = {code for code, count in apart.items() if code in known or _recurs(code, count)}
    return tuple(sorted(codes.union(code for code in known if _is_spike(tally, code))))


def find_table_codes(frame: pd.DataFrame, names: Sequence[str]) -> dict[str, dict[float, int]]:
    """Return the codes of each of these number columns that has any, with their counts."""
    apart: dict[str, dict[float, int]] = {}
    pooled: Counter[float] = Counter()
    for some, block in _blocks(frame, names):
        for position in np.flatnonzero(_may_hold_codes(block)).tolist():
            apart[some[position]] = _standing_apart(_tally(block[:, position]), ())
            pooled.update(apart[some[position]])
    known = [c for c, count in pooled.most_common(4 * MOST_CODES) if _recurs(c, count, len(names))]
    codes_by_column = {}
    for some, block in _blocks(frame, names if known else ()):
        counts = np.array([holds_code(block, code).sum(0) for code in known])
        for position in np.flatnonzero(counts.any(0)).tolist():
            held = {c: int(n) for c, n in zip(known, counts[:, position], strict=True) if n}
            codes: Collection[float] = apart.get(some[position], ())
            if not all(code in codes for code in held):
                codes = find_missing_codes(block[:, position], known)
            if held := {code: held[code] for code in sorted(held) if code in codes}:
                codes_by_column[some[position]] = held
    return codes_by_column


def _blocks(frame: pd.DataFrame, names: Sequence[str]) -> Iterator[tuple[Sequence[str], Floats]]:
    for block in column_blocks(len(names), len(frame)):
        yield names[block], number_cells(frame, names[block], ())


def _may_hold_codes(block: Floats) -> Flags:
    """Rule out most columns at once. Shapes: (rows, columns) -> (columns,)."""
    ordered = np.array(block.T, order="C")
    ordered[np.isinf(ordered)] = np.nan
    ordered.sort(axis=1)
    last = np.maximum((~np.isnan(ordered)).sum(1, keepdims=True) - 1, 0)
    inward = np.minimum(np.arange(MOST_CODES), last)
    ends = np.take_along_axis(ordered, np.hstack([inward, last - inward]), axis=1)
    size = np.abs(ends).clip(1, HUGE)
    # A fraction can be a code only if it starts 9.99, 99.9 or the like.
    is_round = (size == np.floor(size)) & (np.abs(ends) >= 1) | (np.log10(size) % 1 > 0.999)
    distinct, positions = np.unique(ends[is_round], return_inverse=True)
    is_round[is_round] = np.array(list(map(_could_be_code, distinct.tolist())), np.bool_)[positions]
    steps = np.diff(ordered, axis=1)
    return np.asarray(is_round.any(1) & ((steps > 0) & (steps != 1)).any(1))


def _tally(values: Floats) -> _Tally:
    return _Tally(*np.unique(values[np.isfinite(values)], return_counts=True))


def _spelt(value: float) -> float:
    """Return the number that a cell of single precision was written as."""
    if value.is_integer() and abs(value) < HUGE:
        return value
    short = float(f"{value:.7g}")
    return short if abs(short - value) <= PRECISION * abs(value) else value


@lru_cache(4096)
def is_customary(code: float) -> bool:
    """Whether it is a run of nines, a limit of a type of integer, or a fill value such as 1e30."""
    size = abs(code)
    return size >= HUGE or size in _LIMITS or bool(_NINES.fullmatch(number_text(size)))


def is_unmistakable(code: float, largest: float) -> bool:
    """Whether nobody would write it for anything else, beside values up to `largest` in size."""
    is_price = code < HUGE and code not in _LIMITS and (code < 9999 or code < 100 * largest)
    return is_customary(code) and (code <= -99 or not is_price)


def _could_be_code(value: float) -> bool:
    if value.is_integer() and (value < 0 or (value >= 1000 and float(f"{value:.1g}") == value)):
        return True
    return abs(value) > 9 and is_customary(_spelt(value))


def _recurs(code: float, count: int, n_columns: int = 1) -> bool:
    """One cell is a slip or a real extreme, unless nobody would write it for anything else."""
    if is_customary(code) and not 0 < code < 9999:
        return count >= 2 or -HUGE < code <= -999
    # Among the extremes of thousands of columns, any short number recurs by chance.
    return count >= (2 if is_customary(code) else 3) + n_columns // COLUMNS_A_COINCIDENCE


def _standing_apart(tally: _Tally, known: Collection[float]) -> dict[float, int]:
    """Return the values at either end that look like codes beside the values further in."""
    codes: dict[float, int] = {}
    kept, n_rows = np.ones(len(tally.values), dtype=np.bool_), int(tally.counts.sum())
    if len(kept) < 3:
        return codes
    # The end that is further out goes first, since its codes would hide the other's.
    is_top_further = abs(tally.values[-1]) > abs(tally.values[0])
    for sign in (1, -1) if is_top_further else (-1, 1):
        outward = np.flatnonzero(kept)[::sign]
        sizes, counts = sign * tally.values[outward], tally.counts[outward]
        for cut in range(max(len(sizes) - MOST_CODES, 2), len(sizes)):
            outer = [_spelt(value) for value in (sign * sizes[cut:]).tolist()]
            verdicts = (
                _could_be_code(code) and _is_code(code, sign, sizes[:cut], count, n_rows, known)
                for code, count in zip(outer, counts[cut:].tolist(), strict=True)
            )
            if not next(verdicts):
                continue
            is_code = np.array([True, *verdicts])
            # Whatever else lies beyond a code is a stray cell, or else the code is a level too.
            if (counts[cut:][~is_code] == 1).all():
                codes |= {outer[i]: int(counts[cut + i]) for i in np.flatnonzero(is_code)}
                kept[outward[cut:]] = False
                break
    return codes


def _is_code(
    code: float, sign: int, rest: Floats, count: int, n_rows: int, known: Collection[float]
) -> bool:
    """`rest` holds the column's other values times `sign`, in order, so the code is above them."""
    if abs(rest[0]) > abs(code) and len(rest) > MANY_VALUES:
        rest = rest[MOST_CODES // 2 :]  # The other end may have codes or slips of its own.
    gap, span = sign * code - rest[-1], rest[-1] - rest[0]
    is_known, is_usual = code in known, is_customary(code)
    is_only_negative = code < 0 and sign < 0 and rest[-1] <= 0
    if is_only_negative and (is_usual or (is_known and code < -2)):
        return True
    if code > 0 and (sign < 0 or _are_prices(code, rest)):
        return False
    step = np.median(np.diff(rest[-MANY_VALUES:]))
    if len(rest) < MANY_VALUES:
        if is_only_negative and (is_known or code in _SURVEY_CODES):
            return bool(gap > (step if is_known else span))
        return bool(gap >= SCALE_SPANS * span and (is_usual or is_known or is_only_negative))
    if is_only_negative:
        is_spike = gap > 2 * step and (is_known or gap >= span or count * gap >= EMPTY_ROWS * step)
        is_lost_stake = code in _STAKES and 3 * count > n_rows and gap < span
        return bool(is_spike and (is_known or not is_lost_stake))
    if not (is_usual or is_known) and gap < span * (PLAIN_SPANS if code > 0 else 1):
        return False
    is_common = is_known or (is_usual and (code < 0 or count >= max(COMMON_SHARE * n_rows, 5)))
    tails = _tail_lengths(sign * code, rest)
    return bool(gap >= span / 2 and tails >= (NEAR_TAILS if is_common else FAR_TAILS))


def _tail_lengths(value: float, rest: Floats) -> float:
    """Measure the gap above `rest` in mean excesses, on a scale where a heavy tail is light."""
    low, middle, high = (rest[len(rest) * quarter // 4] for quarter in (1, 2, 3))
    tail = rest[-min(max(len(rest) // 10, 5), 200) :]
    squashed = np.arcsinh((np.append(tail, value) - middle) / (high - low))
    return float((squashed[-1] - squashed[-2]) / (squashed[1:-1] - squashed[0]).mean())


def _are_prices(code: float, rest: Floats) -> bool:
    """Whether the other values end in nine too, as in 49, 199 and 999, or 4.99 and 99.99."""
    paid = rest[rest > 0][-100:].tolist()
    n_nines = sum(number_text(_spelt(price)).endswith("9") for price in paid)
    return code < 100 * rest[-1] and 2 * n_nines > len(paid)


def _is_spike(tally: _Tally, code: float) -> bool:
    """Whether far more rows hold the code than hold any value near it."""
    is_code = holds_code(tally.values, code)
    if not is_code.any() or len(tally.values) <= MANY_VALUES:
        return False
    at = int(is_code.argmax())
    near = slice(max(at - MANY_VALUES, 0), at + MANY_VALUES + 1)
    return bool(tally.counts[is_code].sum() >= SPIKE * tally.counts[near][~is_code[near]].max())
