"""The other rules that a policy is compared with. None of them breaks its limits."""

import math
from dataclasses import dataclass, replace

import pandas as pd

from app.reports.findings.policy_terms import PolicyJob, action
from app.reports.wording import interval, last_place, number
from app.tasks.policy.schemas import PolicyResult, PolicySpec
from lowfold.intervals import Interval
from lowfold.policy.actions import Arms
from lowfold.policy.results.budgets import LimitsUsed
from lowfold.policy.results.report import ActionValue
from lowfold.spelling import Label

LOGGED, AT_RANDOM = "the logged actions", "the same shares given at random"
NOISE_PLACES = 5
"""An interval this many digits narrower than the widest is the arithmetic's noise."""


@dataclass(frozen=True)
class Rival:
    name: str
    gain: Interval
    """How much better the policy is, whatever the direction."""
    value: Interval | None = None


@dataclass(frozen=True)
class Comparison:
    """A policy beside its rivals, with all figures rounded alike so that they add up."""

    value: Interval
    sign: int
    logged: Rival | None
    at_random: Rival | None
    fixed: list[Rival]
    """Each fixed action but the policy's own, best first."""

    @property
    def strongest(self) -> Rival | None:
        """The best fixed action, among those that clearly beat the policy if any does."""
        ahead = [rival for rival in self.fixed if (rival.gain.upper or 0) < 0]
        return next(iter(ahead or self.fixed), None)

    @property
    def rivals(self) -> list[Rival]:
        """Those that the findings name."""
        return list(filter(None, (self.logged, self.strongest, self.at_random)))

    @property
    def place(self) -> int:
        measured = (self.value, *(rival.gain for rival in self.rivals))
        places = [place for place in map(last_place, measured) if place is not None]
        return min((place for place in places if place > max(places) - NOISE_PLACES), default=-3)

    def adds_up(self, rival: Rival) -> bool:
        """In a result stored by 0.1.0, the values and the gain are from different rows."""
        if rival.value is None:
            return False
        difference = self.sign * (self.value.estimate - rival.value.estimate)
        return math.isclose(difference, rival.gain.estimate, abs_tol=10.0 ** (self.place - 2))

    def written(self, measured: Interval, confidence: float | None = None) -> str:
        rounded = replace(measured, estimate=round(measured.estimate, -self.place))
        if (own := last_place(measured)) is not None and own < self.place - 1:
            rounded = Interval(rounded.estimate, rounded.estimate, rounded.estimate)
        return interval(rounded, confidence, place=self.place)

    def loss(self, amount: float) -> str:
        """Write a loss no more finely than the values that it would come off."""
        least = 10.0**self.place
        return f"under {number(least)}" if 0 < abs(amount) < least else number(amount)

    def gain_over(self, rival: Rival, times: int = 1) -> str:
        """Write a gain as the difference of the two values as they are written."""
        gain = rival.gain
        if rival.value and self.adds_up(rival):
            ours, theirs = (round(v.estimate, -self.place) for v in (self.value, rival.value))
            gain = replace(gain, estimate=self.sign * (ours - theirs))
        return self.written(gain.affine(times))


def compare(job: PolicyJob) -> Comparison:
    result, own, limited = job.result, fixed_action(job), caps(job)
    values = {
        fixed.action: value_of(fixed) for fixed in allowed_actions(job) if fixed.action != own
    }
    at_random, fixed = None, []
    for reference in sorted(result.regret.references, key=lambda r: -r.estimate):
        lower = reference.lower
        if lower is None:
            lower = 2 * reference.estimate - reference.upper
        gain = Interval(reference.estimate, lower, reference.upper).affine(-1)
        if reference.kind == "random":
            at_random = Rival(AT_RANDOM, gain)
        elif reference.kind == "action" and reference.reference in values:
            name = f"always giving {action(job, reference.reference)}"
            fixed.append(Rival(name, gain, values[reference.reference]))
    if used := limits(job):
        within = used.logging_within
    else:
        within = all(given.logged <= limited.get(given.action, 1) for given in result.shares)
    logged = Rival(LOGGED, result.gain, result.logging_value) if within else None
    return Comparison(result.value, job.spec.goal().sign, logged, at_random, fixed)


def fixed_action(job: PolicyJob) -> Label | None:
    return next((given.action for given in job.result.shares if given.share == 1), None)


def limits(job: PolicyJob) -> LimitsUsed | None:
    return job.result.limits if isinstance(job.result, PolicyResult) else None


def caps(job: PolicyJob) -> dict[Label, float]:
    """Read from the spec, since a result stored by 0.1.0 has no `limits`."""
    asked = job.spec.max_share if isinstance(job.spec, PolicySpec) else {}
    labels = tuple(given.action for given in job.result.shares)
    places = Arms(labels).find(pd.Series(list(asked), dtype=object))
    return {labels[i]: cap for i, cap in zip(places, asked.values(), strict=True) if cap < 1}


def is_limited(job: PolicyJob) -> bool:
    return limits(job) is not None or bool(caps(job))


def best_policy(job: PolicyJob) -> str:
    """Name the rule that `regret.optimal` is against."""
    if job.warning_codes & {"weak_overlap", "rare_actions"}:
        return "the best policy that the log supports"
    return "the best possible policy"


def allowed_actions(job: PolicyJob) -> list[ActionValue]:
    capped = caps(job)
    return [v for v in job.result.action_values if v.within_limits and v.action not in capped]


def value_of(fixed: ActionValue) -> Interval | None:
    return None if fixed.estimate is None else Interval(fixed.estimate, fixed.lower, fixed.upper)
