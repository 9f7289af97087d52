"""How a fit improves with training and with rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from app.reports.plots.plot import BLUE, GREY, ORANGE, Axes, Plot, band, thinned, whiskers, wrapped
from app.reports.wording import number
from lowfold.control import CurvePoint
from lowfold.intervals import Interval
from lowfold.risk_curve import RiskCurve, RiskPoint


def training_curve(points: Sequence[CurvePoint], loss: str) -> Iterator[Plot]:
    def draw(axes: Axes) -> None:
        shown = [points[i] for i in thinned(len(points))]
        steps, train, validation = np.array([(p.step, p.train, p.validation) for p in shown]).T
        axes.plot(steps, train, "--", color=GREY, label="Rows being learnt")
        axes.plot(steps, validation, color=BLUE, label="Other rows")
        axes.set(xlabel="Training step", ylabel=loss)
        if min(train.min(), validation.min()) > 0:
            axes.set_yscale("log")

    if len(points) > 1:
        caption = (
            "The networks' error while they trained. Lower is better, and the solid line is the "
            "one that counts: where only the dashed one falls, they are memorising."
            " The model may be better than any one network, or keep an earlier step."
        )
        yield Plot("training_curve", "Training", caption, draw)


def risk_curve(curve: RiskCurve | None, risk: str) -> Iterator[Plot]:
    if curve is None:
        return

    def draw(axes: Axes) -> None:
        _measured_and_forecast(axes, curve)
        axes.set_ylabel(risk)
        if min(point.risk for point in (*curve.points, *curve.forecast)) > 0:
            axes.set_yscale("log", nonpositive="clip")
        last, ends = curve.points[-1], np.array([curve.points[0].n, curve.forecast[-1].n])
        slope = last.risk * (ends / last.n) ** -curve.theory_exponent
        axes.plot(ends, slope, ":", color=GREY, linewidth=2, label="Theorem's slope")

    caption = (
        "The same method, given fewer rows, and a forecast for more. Lower is better; bars and "
        "shading are intervals. The dotted line is the theory's worst-case rate for this dimension "
        f"(rows to the power −{number(curve.theory_exponent, -2)}). It leaves out noise, which no "
        "rows remove, so a real curve can be flatter as well as steeper."
    )
    yield Plot("risk_curve", "Would more rows help?", caption, draw)


def value_curve(curve: RiskCurve | None, reward: str, better: str) -> Iterator[Plot]:
    if curve is None:
        return

    def draw(axes: Axes) -> None:
        _measured_and_forecast(axes, curve)
        axes.set_ylabel(wrapped(reward, 32))

    caption = (
        f"The value of a policy learnt from fewer rows, and a forecast for more. {better} Bars and "
        "shading are intervals."
    )
    yield Plot("risk_curve", "Would more rows help?", caption, draw)


def _measured_and_forecast(axes: Axes, curve: RiskCurve) -> None:
    def split(points: Sequence[RiskPoint]) -> tuple[list[int], list[Interval]]:
        return [p.n for p in points], [Interval(p.risk, p.lower, p.upper) for p in points]

    sizes, risks = split([curve.points[-1], *curve.forecast])
    whiskers(axes, *split(curve.points), linestyle="-", label="Measured", zorder=3)
    band(axes, sizes, risks, ORANGE)
    forecast = [risk.estimate for risk in risks]
    axes.plot(sizes, forecast, "s--", color=ORANGE, markevery=slice(1, None), label="Forecast")
    axes.set(xscale="log", xlabel="Rows learnt from")
