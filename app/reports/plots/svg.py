"""Draws a plot as SVG. Importing this imports matplotlib."""

import io
import math
import threading
import warnings
from collections.abc import Sequence
from typing import Any

from matplotlib import style, ticker
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure

from app.reports.plots.plot import INK, Plot
from app.reports.wording import number

STYLE: dict[str, Any] = {
    # At a phone's width a point is about a pixel.
    "figure.figsize": (4.2, 3.6),
    "font.size": 11,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    # Text stays text, so the reader's own fonts show any script, and `$` is only a dollar.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "svg.hashsalt": "lowfold",
    "text.color": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "lines.markersize": 5.5,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "legend.handlelength": 1.6,
}
ACROSS = 35
"""The digits that fit along the horizontal axis."""
SUFFIXES = {6: "M", 9: "B"}

_drawing = threading.Lock()
"""Matplotlib's settings and fonts are shared by the whole process."""


def render(plot: Plot) -> bytes:
    with _drawing, style.context(["default", STYLE]):
        # Matplotlib's font only measures the text, so a glyph that it lacks is no fault.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure = Figure(layout="constrained")
        axes = figure.add_subplot()
        plot.draw(axes)
        _plain_ticks(axes.xaxis)
        _plain_ticks(axes.yaxis)
        if axes.get_legend_handles_labels()[0]:
            figure.legend(loc="outside upper center", ncols=2)
        file = io.BytesIO()
        about = {"Title": plot.title, "Date": None, "Creator": None}
        figure.savefig(file, format="svg", metadata=about)
        # Without this, a browser would close up repeated spaces in a name.
        return file.getvalue().replace(b"<text ", b'<text xml:space="preserve" ')


class _Numbers(ticker.Formatter):
    """Writes whole values, where matplotlib would use offsets and TeX."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return _tick(x)

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        place = math.floor(math.log10(abs(values[1] - values[0]) * 1.001))
        return [_tick(value, place) for value in values]


def _tick(value: float, place: int | None = None) -> str:
    for power, suffix in SUFFIXES.items():
        if 1 <= abs(value) / 10**power < 1000 and (place is None or place >= power - 2):
            return number(value / 10**power, None if place is None else place - power) + suffix
    return number(value, place)


def _plain_ticks(axis: Axis) -> None:
    if isinstance(axis.get_major_locator(), ticker.FixedLocator):
        return
    low, high = sorted(axis.get_view_interval())
    if axis.get_scale() == "log":
        axis.set_minor_locator(ticker.NullLocator())
        if (decades := math.log10(high / low)) > 0.8:
            steps = (1,) if decades > 2.2 else (1, 3) if decades > 1.4 else (1, 2, 5)
            axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=6))
            axis.set_major_formatter(lambda value, _: _tick(value))
            return
    for n_steps in range(7, 1, -1):
        locator = ticker.MaxNLocator(n_steps, steps=[1, 2, 5, 10])
        ticks = list(locator.tick_values(low, high))
        texts = zip(ticks, _Numbers().format_ticks(ticks), strict=True)
        longest = max((len(text) for tick, text in texts if low <= tick <= high), default=0)
        digits = (longest + 2) * (high - low) / (ticks[1] - ticks[0])
        if digits < ACROSS or not isinstance(axis, XAxis):
            break
    axis.set_major_locator(locator)
    axis.set_major_formatter(_Numbers())
