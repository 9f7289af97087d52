"""Figures as a sentence gives them."""

import math
from collections.abc import Callable
from datetime import datetime, timedelta

Spelling = Callable[[float, float], str]
"""Writes a value finely enough to show a difference of the size given."""

DAYS = (-719_000, 2_932_000)
"""Those that Python can write, from 1970."""
ROUNDING = 1e-5
"""Of a usual deviation: the most that sums of squares leave of it when all the cells are equal."""


def number(value: float, difference: float) -> str:
    ratio = min(abs(value) / abs(difference), 1e10) if difference else 1.0
    digits = math.ceil(math.log10(max(ratio, 10))) + 2
    rounded = float(f"{value:.{digits}g}") + 0.0
    return f"{value:,.0f}" if 10**digits <= abs(rounded) < 1e12 else f"{rounded:,.{digits}g}"


def day(days: float, difference: float) -> str:
    moment = datetime(1970, 1, 1) + timedelta(days=min(max(days, DAYS[0]), DAYS[1]))
    return moment.isoformat(" ", "minutes") if abs(difference) < 2 else moment.date().isoformat()


def time_of_day(hours: float, difference: float = 1.0) -> str:
    return "{:02}:{:02}".format(*divmod(round(hours * 60), 60))


def percent(share: float) -> str:
    text = f"{100 * share:.2g}"
    if text == "1e+02":
        text = "100" if share > 1 - 1e-6 else "over 99"
    return "under 0.01%" if 0 < share < 1e-4 else f"{text}%"


def against(share: float) -> str:
    return f"against {percent(share) if share else 'none'} in training"


def moved(subject: str, before: float, now: float, spell: Spelling = number) -> str:
    verb = "moved" if spell in (day, time_of_day) else "rose" if now > before else "fell"
    return f"{subject} {verb} from {spell(before, now - before)} to {spell(now, now - before)}."


def deviation_moved(subject: str, before: float, now: float) -> str:
    return moved(subject, before, now if now > ROUNDING * before else 0.0)


def empty_cells(before: float, now: float) -> str:
    subject = f"{percent(now).capitalize()} of cells are" if now else "No cell is"
    return f"{subject} empty, {against(before)}."
