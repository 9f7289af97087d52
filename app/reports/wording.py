"""Writes numbers and the table's own names for people to read."""

import math
import re
from collections.abc import Sequence

from lowfold.intervals import Interval
from lowfold.policy.rounding import SINGLE_DIGITS, is_typed
from lowfold.serving.answers import label_text
from lowfold.spelling import Label

USUAL_DIGITS = 3
MOST_DIGITS = 12
ROUNDING_ERROR = 1e-6
"""As a share of an interval's width."""
PLAIN_POWERS = range(-5, 12)
"""Numbers of other sizes are written with an exponent."""
UNKNOWN = "unknown"
"""For a figure that is undefined, or too large for a float."""

# Controls, the marks that reorder the text after them, and what XML cannot hold.
_UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(label: Label) -> str:
    """Return a name as typed, with JSON's escape for each character that has no shape."""

    def escape(match: re.Match[str]) -> str:
        return {"\n": r"\n", "\r": r"\r", "\t": r"\t"}.get(match[0], f"\\u{ord(match[0]):04x}")

    if isinstance(label, float) and math.isfinite(label) and not is_typed(label):
        label = float(f"{label:.{SINGLE_DIGITS}g}")  # Such as a dose of a third.
    return _UNSHOWABLE.sub(escape, label_text(label))


def quoted(label: Label) -> str:
    return f'"{visible(label)}"'


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def number(value: float, place: int | None = None) -> str:
    """Round to the digit worth 10^place, or by default to three significant digits."""
    if not math.isfinite(value):
        return UNKNOWN
    power = _power(value)
    last = power - USUAL_DIGITS + 1 if place is None else max(place, power - MOST_DIGITS + 1)
    # Rounding up from near the largest float would overflow.
    if not (rounded := round(value, -last) if power < 308 else value):
        return "0"
    if power not in PLAIN_POWERS:
        return f"{rounded:.{max(power - last, 0) + 1}g}"
    text = f"{rounded:,.{max(-last, 0)}f}"
    return text.rstrip("0").rstrip(".") if place is None and "." in text else text


def apart(value: float, other: float) -> str:
    """Write a value with enough digits to tell it from another."""
    if value == other or number(value) != number(other):
        return number(value)
    return number(value, _power(value - other))


def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    if not math.isfinite(share):
        return UNKNOWN
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{100 * share:.{0 if 0.01 <= abs(share) <= 0.99 or share in (0, 1) else 1}f}%"


def percents(shares: Sequence[float], *, tenths: bool = False) -> list[str]:
    """Write the parts of a whole so that they add up, by rounding up the largest remainders."""
    steps = 1000 if tenths or any(1e-9 < share < 0.01 for share in shares) else 100
    counts = [math.floor(steps * share + 1e-9) for share in shares]
    by_remainder = sorted(range(len(shares)), key=lambda i: counts[i] - steps * shares[i])
    for i in by_remainder[: round(steps * sum(shares)) - sum(counts)]:
        counts[i] += 1
    return [
        f"{100 * n / steps:g}%" if 0 < n < steps else percent(share)
        for n, share in zip(counts, shares, strict=True)
    ]


def level(confidence: float) -> str:
    return f"{100 * confidence:g}%"


def last_place(measured: Interval) -> int | None:
    """Return the power of ten of the second digit of an interval's width, if it has a width."""
    if measured.lower is None or measured.upper is None:
        return None
    width = measured.upper - measured.lower
    return _power(width) - 1 if width > abs(measured.estimate) / 10**MOST_DIGITS else None


def interval(
    measured: Interval,
    confidence: float | None = None,
    *,
    share: bool = False,
    place: int | None = None,
) -> str:
    """Write `1.23 (1.10 to 1.41)`, to the digit worth 10^place, by default its width's second.

    With `confidence`, the brackets say what they hold.
    """
    scaled, unit = (measured.affine(100), "%") if share else (measured, "")
    if not math.isfinite(scaled.estimate):
        return UNKNOWN
    if scaled.lower is None or scaled.upper is None:
        return f"{number(scaled.estimate)}{unit} (no interval)"
    width = scaled.upper - scaled.lower
    last = _power(width) - 1 if place is None else place

    def written(value: float) -> str:
        if width <= abs(value) / 10**MOST_DIGITS:
            return number(value) + unit
        # A wide interval must not round a value to nothing, which hides its sign, or to 100%.
        nearness = min(abs(value), abs(100 - value)) if share else abs(value)
        if nearness < ROUNDING_ERROR * width:
            return number(value, max(last, 0)) + unit
        return number(value, min(last, _power(nearness))) + unit

    named = f"{level(confidence)} interval " if confidence else ""
    return f"{written(scaled.estimate)} ({named}{written(scaled.lower)} to {written(scaled.upper)})"


def estimate(measured: Interval, *, share: bool = False) -> str:
    """Write the estimate alone, rounded as it is beside its interval."""
    return interval(measured, share=share).partition(" ")[0]


def above(measured: Interval, bar: float) -> bool:
    """Tell whether the whole interval lies above the bar. An estimate without one does not."""
    return measured.lower is not None and measured.lower > bar


def below(measured: Interval, bar: float) -> bool:
    return measured.upper is not None and measured.upper < bar


def _power(value: float) -> int:
    return math.floor(math.log10(abs(value))) if value and math.isfinite(value) else 0
