"""What a policy and each fixed action are worth, in plots."""

from collections.abc import Iterator, Sequence

from app.reports.findings.policy_terms import PolicyJob, action, reward
from app.reports.plots import learning, overlap
from app.reports.plots.plot import (
    BLUE,
    GREY,
    MOST_ROWS,
    ORANGE,
    Axes,
    Plot,
    band,
    first_of,
    named_rows,
    percent_ticks,
    whiskers,
    wrapped,
)
from app.reports.wording import capital, quoted
from app.tasks.policy.schemas import PolicyResult
from lowfold.intervals import Interval
from lowfold.policy.gains import QiniPoint
from lowfold.policy.report import DosePoint

MOST_REFERENCES = 5


def plots(job: PolicyJob) -> Iterator[Plot]:
    result = job.result
    yield _dose_response(job, result.dose_response) if result.dose_response else _values(job)
    yield _regret(job)
    if result.qini and result.effects:
        yield _qini(job, result.qini)
    yield from overlap.plots(job)
    if isinstance(result, PolicyResult):
        yield from learning.value_curve(result.risk_curve, capital(reward(job.spec)), _better(job))
        yield from learning.training_curve(result.training_curve, "Squared error of the reward")


def _better(job: PolicyJob) -> str:
    return f"{'Higher' if job.spec.direction == 'maximize' else 'Lower'} is better."


def _values(job: PolicyJob) -> Plot:
    result, sign = job.result, 1 if job.spec.direction == "maximize" else -1
    valued = [
        (f"Always {quoted(fixed.action)}", Interval(fixed.estimate, fixed.lower, fixed.upper))
        for fixed in result.action_values
        if fixed.estimate is not None
    ]
    shown = sorted(valued, key=lambda named: -sign * named[1].estimate)[:MOST_ROWS]

    def draw(axes: Axes) -> None:
        places = named_rows(axes, ["The policy", "The logged actions", *(n for n, _ in shown)])
        whiskers(axes, places[:1], [result.value], across=True, color=ORANGE, marker="D")
        whiskers(axes, places[1:], [result.logging_value, *(v for _, v in shown)], across=True)
        axes.set_xlabel(wrapped(capital(reward(job.spec))))

    caption = f"The policy beside giving every row one action. {_better(job)} Bars are intervals."
    if result.n_test < result.n_rows:
        caption += " The policy is judged on the test rows alone, and the others on all rows."
    caption += first_of(MOST_ROWS, len(valued), "best actions")
    if n_unknown := len(result.action_values) - len(valued):
        caption += f" The log is too thin to value {n_unknown} of the actions."
    return Plot("action_values", "What each action is worth", caption, draw)


def _dose_response(job: PolicyJob, doses: Sequence[DosePoint]) -> Plot:
    def draw(axes: Axes) -> None:
        known = {point.dose: point.value for point in doses if point.value}
        whiskers(axes, list(known), list(known.values()), label="One dose for all", zorder=3)
        fitted = [point.dose for point in doses], [point.fitted for point in doses]
        axes.plot(*fitted, color=GREY, linewidth=1.2, label="Smoothed")
        axes.axhline(job.result.value.estimate, linestyle="--", color=ORANGE, label="The policy")
        band(axes, [doses[0].start, doses[-1].stop], [job.result.value] * 2, ORANGE)
        axes.set(xlabel=wrapped(quoted(job.spec.action), 32), xmargin=0.02)
        axes.set_ylabel(wrapped(capital(reward(job.spec)), 30))

    caption = (
        "What would come of giving every row the same dose, beside the policy, which chooses one "
        f"for each row. {_better(job)} Bars and shading are intervals."
    ) + " A dose with no dot is one that the log cannot judge." * any(not d.value for d in doses)
    return Plot("dose_response", "What each dose is worth", caption, draw)


def _regret(job: PolicyJob) -> Plot:
    regret = job.result.regret
    fixed = sorted((r for r in regret.references if r.kind == "action"), key=lambda r: -r.upper)
    shown = [*(r for r in regret.references if r.kind == "logging"), *fixed[:MOST_REFERENCES]]
    bounds = {"The policy, mended cluster by cluster": regret.local.upper}
    if regret.optimal.upper is not None:
        bounds["The best possible policy"] = regret.optimal.upper

    def draw(axes: Axes) -> None:
        names = [
            "The logged actions"
            if rival.kind == "logging"
            else f"Always {action(job, rival.reference)}"
            for rival in shown
        ]
        places = named_rows(axes, [*names, *bounds])
        ranges = [Interval(rival.estimate, rival.estimate, rival.upper) for rival in shown]
        whiskers(axes, places[: len(shown)], ranges, across=True, label="Estimate")
        uppers = [*(rival.upper for rival in shown), *bounds.values()]
        axes.plot(uppers, places, "<", color=ORANGE, markersize=7, label="At most")
        axes.axvline(0, color=GREY, linewidth=1, zorder=1)
        axes.set_xlabel(wrapped(f"Its lead over the policy, in {quoted(job.spec.reward)}"))

    caption = (
        "How much better than the policy each other rule may be, for the average row. A triangle "
        "left of zero means that the policy is clearly the better. One to the right is a worst "
        "case, not an expected loss."
    ) + first_of(MOST_REFERENCES, len(fixed), "fixed actions with the highest bounds")
    return Plot("regret", "What the policy may be missing (regret)", caption, draw)


def _qini(job: PolicyJob, points: Sequence[QiniPoint]) -> Plot:
    def draw(axes: Axes) -> None:
        shares = [point.share for point in points]
        band(axes, shares, [Interval(point.gain, point.lower, point.upper) for point in points])
        axes.plot(shares, [point.gain for point in points], color=BLUE, label="Best rows first")
        axes.plot([0, 1], [0, points[-1].gain], "--", color=GREY, label="Rows at random")
        percent_ticks(axes.xaxis)
        axes.set_xlabel("Rows given another action")
        axes.set_ylabel(wrapped(f"Improvement in {quoted(job.spec.reward)}", 30))

    caption = (
        f"The gain over giving every row {action(job, job.result.effects[0].baseline)}, as more "
        "rows get their best other action, the most promising first. Higher is better. Choosing "
        "whom to treat pays where the shaded interval is above the dashed line."
    )
    return Plot("qini", "How many rows to treat (Qini curve)", caption, draw)
