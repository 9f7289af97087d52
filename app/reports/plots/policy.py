"""What a policy is worth beside other rules, in plots."""

from collections.abc import Iterator, Sequence

from app.reports.findings.policy_rivals import (
    allowed_actions,
    best_policy,
    compare,
    fixed_action,
    is_limited,
    value_of,
)
from app.reports.findings.policy_terms import PolicyJob, action, on_which_rows, reward
from app.reports.plots import heterogeneity, learning, overlap, policy_reach
from app.reports.plots.plot import (
    GREY,
    MOST_ROWS,
    ORANGE,
    Axes,
    Plot,
    band,
    first_of,
    named_rows,
    whiskers,
    wrapped,
)
from app.reports.wording import capital, quoted
from app.tasks.policy.schemas import PolicyResult
from lowfold.policy.results.report import DosePoint

MOST_REFERENCES = 5


def plots(job: PolicyJob) -> Iterator[Plot]:
    result = job.result
    yield _dose_response(job, result.dose_response) if result.dose_response else _values(job)
    yield from policy_reach.budget(job, _better(job))
    yield _regret(job)
    yield from policy_reach.qini(job)
    yield from heterogeneity.plots(job)
    yield from overlap.plots(job)
    if isinstance(result, PolicyResult):
        yield from learning.value_curve(result.risk_curve, capital(reward(job.spec)), _better(job))
        yield from learning.training_curve(result.training_curve, "Squared error of the reward")


def _better(job: PolicyJob) -> str:
    return f"{'Higher' if job.spec.direction == 'maximize' else 'Lower'} is better."


def _policy(job: PolicyJob) -> str:
    own = fixed_action(job)
    return "The policy" if own is None else f"The policy: always {action(job, own)}"


def _values(job: PolicyJob) -> Plot:
    result, comparison, allowed = job.result, compare(job), allowed_actions(job)
    valued = [
        (f"Always {quoted(fixed.action)}", value)
        for fixed in allowed
        if (value := value_of(fixed)) and fixed.action != fixed_action(job)
    ]
    shown = sorted(valued, key=lambda named: -comparison.sign * named[1].estimate)[:MOST_ROWS]
    if comparison.logged:
        shown.insert(0, ("The logged actions", result.logging_value))

    def draw(axes: Axes) -> None:
        places = named_rows(axes, [_policy(job), *(name for name, _ in shown)])
        whiskers(axes, places[:1], [result.value], across=True, color=ORANGE, marker="D")
        whiskers(axes, places[1:], [value for _, value in shown], across=True)
        axes.set_xlabel(wrapped(capital(reward(job.spec))))

    caption = (
        f"The policy beside simpler rules{' that meet its limits' * is_limited(job)}. "
        f"{_better(job)} Bars are intervals. They share their rows, so two that overlap may still "
        "differ clearly: the regret plot compares them."
    )
    if comparison.logged and not comparison.adds_up(comparison.logged):
        caption += " The policy is judged on the test rows alone, and the others on all rows."
    caption += first_of(MOST_ROWS, len(valued), "best actions")
    if n_unknown := sum(fixed.estimate is None for fixed in allowed):
        caption += f" The log is too thin to value {n_unknown} of the actions."
    return Plot("action_values", "What each action is worth", caption + on_which_rows(job), draw)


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

    own = fixed_action(job)
    chooses = "chooses one for each row" if own is None else f"always gives {action(job, own)}"
    caption = (
        f"What would come of giving every row the same dose, beside the policy, which {chooses}. "
        f"{_better(job)} Bars and shading are intervals."
    ) + " A dose with no dot is one that the log cannot judge." * any(not d.value for d in doses)
    return Plot("dose_response", "What each dose is worth", caption + on_which_rows(job), draw)


def _regret(job: PolicyJob) -> Plot:
    regret, comparison = job.result.regret, compare(job)
    shown = [
        *filter(None, (comparison.logged, comparison.at_random)),
        *comparison.fixed[:MOST_REFERENCES],
    ]
    bounds = {"The policy, mended cell by cell": regret.local.upper}
    if regret.optimal.upper is not None:
        bounds[capital(best_policy(job))] = regret.optimal.upper

    def draw(axes: Axes) -> None:
        places = named_rows(axes, [*(capital(rival.name) for rival in shown), *bounds])
        leads = [rival.gain.affine(-1) for rival in shown]
        whiskers(axes, places[: len(shown)], leads, across=True, label="Estimate")
        uppers = list(bounds.values())
        axes.plot(uppers, places[len(shown) :], "<", color=ORANGE, markersize=7, label="At most")
        axes.axvline(0, color=GREY, linewidth=1, zorder=1)
        axes.set_xlabel(wrapped(f"Its lead over the policy, in {quoted(job.spec.reward)}"))

    caption = (
        f"How much better than the policy each other rule{' within the limits' * is_limited(job)} "
        "is, for the average row. A bar wholly left of zero means that the policy is clearly "
        "ahead, and one wholly to the right that it is clearly behind. A triangle is a worst case, "
        "not an expected loss."
    ) + first_of(MOST_REFERENCES, len(comparison.fixed), "best fixed actions")
    title = "What the policy may be missing (regret)"
    return Plot("regret", title, caption + on_which_rows(job), draw)
