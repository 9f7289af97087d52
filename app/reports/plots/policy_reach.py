"""What a policy gains as it reaches more rows, or spends more."""

from collections.abc import Iterator, Sequence

from app.reports.findings.policy_rivals import allowed_actions, caps, is_limited
from app.reports.findings.policy_terms import PolicyJob, action, amount, on_which_rows, reward
from app.reports.plots.plot import BLUE, GREY, ORANGE, Axes, Plot, band, whiskers, wrapped
from app.reports.wording import capital, percent
from app.tasks.policy.schemas import PolicyResult
from lowfold.intervals import Interval
from lowfold.policy.results.budgets import BudgetPoint
from lowfold.policy.results.gains import QiniPoint
from lowfold.spelling import Label


def budget(job: PolicyJob, better: str) -> Iterator[Plot]:
    if not isinstance(result := job.result, PolicyResult) or not (points := result.budget_curve):
        return
    given = result.limits.budget if result.limits else None
    own = points[-1] if given is None else min(points, key=lambda p: abs(p.budget - given))

    def place(point: BudgetPoint) -> float:
        """A budget far above what is spent would squeeze the curve into a corner."""
        return point.cost if point is own is points[-1] else point.budget

    def draw(axes: Axes) -> None:
        places, values = list(map(place, points)), [point.value for point in points]
        band(axes, places, values)
        axes.plot(places, [v.estimate for v in values], "o-", color=BLUE, label="Other budgets")
        _mark_policy(axes, place(own), own.value)
        axes.set_xlabel("Budget: average cost for a row")
        axes.set_ylabel(wrapped(capital(reward(job.spec)), 30))

    if given is None:
        marked = "which has no budget"
    elif own is points[-1] and own.cost < given:
        marked = f"which spends less than its budget of {amount(given)}"
    else:
        marked = f"at its budget of {amount(given)}"
    caption = (
        f"What the policy would be worth at each budget{', within the same caps' * bool(caps(job))}"
        f". The diamond is this job's, {marked}. {better} The curve ends where the model would "
        "spend no more. Shading is an interval for each budget alone."
    )
    caption += on_which_rows(job) + (
        " Money spent on them counts in the budget and adds nothing to the curve."
    ) * bool(result.extrapolation)
    yield Plot("budget", "What each budget buys", caption, draw)


def qini(job: PolicyJob) -> Iterator[Plot]:
    if not (points := job.result.qini) or not job.result.effects:
        return
    if (baseline := job.result.qini_baseline) is None:
        baseline = job.result.effects[0].baseline
    own = next((point for point in points if point.is_policy), None)
    is_allowed = any(fixed.action == baseline for fixed in allowed_actions(job))
    if not is_allowed or (own is None and is_limited(job)):
        return
    at_random = _at_random(job, points, baseline)

    def draw(axes: Axes) -> None:
        shares, gains = (
            [p.share for p in points],
            [Interval(p.gain, p.lower, p.upper) for p in points],
        )
        band(axes, shares, gains)
        axes.plot(shares, [point.gain for point in points], color=BLUE, label="Best rows first")
        if at_random is not None:
            axes.plot([0, shares[-1]], [0, at_random], "--", color=GREY, label="Rows at random")
        if own:
            _mark_policy(axes, own.share, gains[points.index(own)])
        ticks = [tick for tick in axes.get_xticks() if 0 <= tick <= 1.02 * shares[-1]]
        axes.set_xticks(ticks, [f"{100 * tick:g}%" for tick in ticks])
        axes.set_xlabel("Rows given another action")
        axes.set_ylabel(wrapped(f"Improvement in {reward(job.spec)}", 30))

    caption = f"The gain over giving every row {action(job, baseline)}, as more rows get "
    if own is None:
        caption += (
            "the reward model's best other action, the most promising first. The policy may "
            "choose otherwise, so it need not lie on this curve."
        )
    else:
        caption += (
            "another action: the policy's own moves, the most promising first. The diamond is the "
            f"policy, which moves {percent(own.share)} of rows."
        ) + " Past it, the rest get their best other action." * (own is not points[-1])
    caption += " Higher is better." + (
        " Choosing whom to treat pays where the shaded interval is above the dashed line."
    ) * (at_random is not None)
    yield Plot("qini", "How many rows to treat (Qini curve)", caption + on_which_rows(job), draw)


def _mark_policy(axes: Axes, place: float, value: Interval) -> None:
    whiskers(axes, [place], [value], color=ORANGE, marker="D", label="The policy", zorder=4)


def _at_random(job: PolicyJob, points: Sequence[QiniPoint], baseline: Label) -> float | None:
    """Return the gain at the curve's end, were its rows picked at random."""
    if points[-1].share == 1:
        return points[-1].gain
    values = {v.action: v.estimate for v in job.result.action_values if v.estimate is not None}
    shares = {given.action: given.share for given in job.result.shares if given.share}
    # The shares are of all rows, and an extrapolating policy's curve only of some.
    if job.result.extrapolation or not {*shares, baseline} <= {*values}:
        return None
    mixed = sum(share * values[given] for given, share in shares.items())
    return job.spec.goal().sign * (mixed - values[baseline])
