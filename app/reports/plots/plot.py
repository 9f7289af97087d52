"""A plot before it is drawn, and the marks that plots share."""

import textwrap
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from app.reports.wording import percent
from lowfold.intervals import Interval

if TYPE_CHECKING:
    import matplotlib.axes
    import matplotlib.axis

Axes: TypeAlias = "matplotlib.axes.Axes"

# Okabe and Ito's colours. Series also differ in marker or dash, for print in grey.
BLUE, ORANGE, GREY, INK = "#0072b2", "#d55e00", "#767676", "#1a1a1a"
RULE = "#c8c8c8"
LINE_CELLS = 42
"""The Latin letters that fit across a plot."""
WIDE = 2
MOST_LINES = 3
MOST_ROWS = 12
"""The most names in a plot with a row for each."""
MOST_POINTS = 1000


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    caption: str
    draw: Callable[[Axes], None]


def wrapped(text: str, cells: int = LINE_CELLS) -> str:
    """Break a text into lines. One that is still too long loses its middle, as names often
    differ only at an end."""
    if max(map(_cells, text), default=0) == WIDE:
        width = cells // WIDE
    else:
        width = int(cells * len(text) / max(sum(map(_cells, text)), 1))
    if len(parts := textwrap.wrap(text, max(width, 1)) or [text]) > MOST_LINES:
        parts[MOST_LINES - 1 :] = [f"…{text[1 - width :]}"]
    return "\n".join(parts)


def _cells(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF":
        return WIDE
    return 1.7 if character in "MWmw@%" else 1.2 if character.isupper() else 1


def named_rows(axes: Axes, names: Sequence[str]) -> list[float]:
    """Lay out a row for each name, from the top down, and return where their marks go.

    A name stands above its marks, where it has the plot's whole width even on a phone.
    """
    places, place = [], 0.0
    for name in map(wrapped, names):
        axes.axhline(place, color=RULE, linewidth=0.8, zorder=1)
        place += name.count("\n") + 2.3
        places.append(place - 0.6)
        axes.text(
            0.01,
            place - 1.1,
            name,
            transform=axes.get_yaxis_transform(),
            va="bottom",
            bbox={"facecolor": "white", "linewidth": 0, "pad": 0.5},
            in_layout=False,
        )
    axes.set(ylim=(place, 0), yticks=[])
    axes.spines["left"].set_visible(False)
    set_height(axes, 1 + 0.18 * place)
    return places


def set_height(axes: Axes, inches: float) -> None:
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.set_figheight(inches)


def whiskers(
    axes: Axes,
    places: Sequence[float],
    intervals: Sequence[Interval],
    *,
    across: bool = False,
    color: str = BLUE,
    **style: Any,
) -> None:
    """Mark each estimate, with a bar for its interval if it has one."""
    estimates = [interval.estimate for interval in intervals]
    lower, upper = _ends(intervals)
    (axes.hlines if across else axes.vlines)(places, lower, upper, color=color, linewidth=1.5)
    ends = (estimates, places) if across else (places, estimates)
    axes.plot(*ends, color=color, **{"marker": "o", "linestyle": "none", **style})


def band(
    axes: Axes, places: Sequence[float], intervals: Sequence[Interval], color: str = BLUE
) -> None:
    lower, upper = _ends(intervals)
    axes.fill_between(places, lower, upper, color=color, alpha=0.15, linewidth=0)


def _ends(intervals: Sequence[Interval]) -> np.ndarray:
    """Return the lower ends and the upper, with NaN where there is no interval."""
    ends = [(interval.lower, interval.upper) for interval in intervals]
    return np.array(ends, float).reshape(-1, 2).T


def percent_ticks(axis: "matplotlib.axis.Axis", top: float = 1) -> None:
    ticks = np.linspace(0, top, 5).tolist()
    axis.set_ticks(ticks, [percent(tick) for tick in ticks])


def paired(
    axes: Axes,
    names: Sequence[str],
    crosses: tuple[str, Sequence[float]],
    rings: tuple[str, Sequence[float]],
) -> None:
    """Give each name two marks, from two labelled series. Both show where they coincide."""
    places = named_rows(axes, names)
    axes.hlines(places, crosses[1], rings[1], color=GREY, linewidth=1)
    axes.plot(crosses[1], places, "x", color=ORANGE, markeredgewidth=2, label=crosses[0])
    axes.plot(rings[1], places, "o", color=BLUE, ms=8, fillstyle="none", mew=1.5, label=rings[0])
    axes.update_datalim([(0, 0)], updatey=False)


def thinned(n: int, most: int = MOST_POINTS) -> list[int]:
    """Choose evenly spaced positions, the first and last among them."""
    return [round(place) for place in np.linspace(0, n - 1, min(n, most))]


def first_of(shown: int, total: int, which: str) -> str:
    """Return a sentence that owns up to what a plot leaves out, if it leaves anything out."""
    return f" It shows the {shown:,} {which}, out of {total:,}." * (total > shown)
