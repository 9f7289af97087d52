"""Figures as a sentence gives them."""

from collections.abc import Callable
from datetime import datetime, timedelta

Spelling = Callable[[float, int], str]
"""Writes a value, to so many digits."""


def number(value: float, digits: int = 3) -> str:
    rounded = float(f"{value:.{digits}g}") + 0.0
    return f"{value:,.0f}" if 10**digits <= abs(rounded) < 1e12 else f"{rounded:,.{digits}g}"


def day(days: float, digits: int = 3) -> str:
    moment = datetime(1970, 1, 1) + timedelta(days=min(max(days, -719_000), 2_932_000))
    return moment.date().isoformat() if digits <= 3 else moment.isoformat(" ", "minutes")


def time_of_day(hours: float, digits: int = 3) -> str:
    return "{:02}:{:02}".format(*divmod(round(hours * 60), 60))


def percent(share: float, digits: int = 2) -> str:
    text = f"{100 * share:.{digits}g}"
    if text in ("1e+02", "100"):
        text = "100" if share > 1 - 1e-6 else "over 99"
    return "under 0.01%" if 0 < share < 1e-4 else f"{text}%"


def against(share: float) -> str:
    return f"against {percent(share) if share else 'none'} in training"


def apart(first: float, second: float, spell: Spelling = number) -> tuple[str, str]:
    """Write two values with the digits that tell them apart."""
    for digits in range(3, 12):
        texts = spell(first, digits), spell(second, digits)
        if texts[0] != texts[1]:
            return texts
    return spell(first, 3), spell(second, 3)


def moved(subject: str, before: float, now: float, spell: Spelling = number) -> str:
    verb = "moved" if spell in (day, time_of_day) else "rose" if now > before else "fell"
    return "{} {} from {} to {}.".format(subject, verb, *apart(before, now, spell))


def empty_cells(before: float, now: float) -> str:
    subject = f"{percent(now).capitalize()} of cells are" if now else "No cell is"
    return f"{subject} empty, {against(before)}."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
