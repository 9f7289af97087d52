"""Whether a log can speak for each action, in plots."""

from collections.abc import Iterator, Sequence

import numpy as np

from app.reports.findings.policy_terms import PolicyJob, action
from app.reports.plots.plot import (
    BLUE,
    GREY,
    MOST_ROWS,
    Axes,
    Plot,
    first_of,
    named_rows,
    paired,
    percent_ticks,
)
from app.reports.wording import capital, count, visible
from lowfold.policy.results.overlap import Balance

BALANCED = 0.1


def plots(job: PolicyJob) -> Iterator[Plot]:
    yield _propensities(job)
    if job.result.overlap.balance:
        yield _balance(job.result.overlap.balance[:MOST_ROWS])


def _propensities(job: PolicyJob) -> Plot:
    actions = job.result.overlap.actions
    weakest = np.argsort([support.propensity_quantiles[0] for support in actions], kind="stable")
    shown = [actions[i] for i in sorted(weakest[:MOST_ROWS])]

    def draw(axes: Axes) -> None:
        names = [f"{capital(action(job, a.action))}: {count(a.n_rows, 'row')}" for a in shown]
        places = named_rows(axes, names)
        least, low, middle, high, most = np.array([a.propensity_quantiles for a in shown]).T
        axes.hlines(places, least, most, color=BLUE, linewidth=1.5)
        axes.hlines(places, low, high, color=BLUE, linewidth=6)
        axes.plot(middle, places, "o", color=BLUE, markerfacecolor="white", markersize=7, mew=1.5)
        top = next((top for top in (0.04, 0.2, 0.4) if most.max() < top), 1)
        percent_ticks(axes.xaxis, top)
        axes.set(xlabel="Probability of getting it in the log", xlim=(-0.02 * top, 1.02 * top))

    caption = (
        "How likely rows were to get each action. The ring is the median row, the thick bar holds "
        "half of the rows and the thin one 90%. Where a bar reaches 0%, the log says little about "
        "what that action would do for such rows."
    ) + first_of(MOST_ROWS, len(actions), "least supported actions")
    return Plot("overlap", "Did every row have a choice? (overlap)", caption, draw)


def _balance(columns: Sequence[Balance]) -> Plot:
    def draw(axes: Axes) -> None:
        before, after = [gap.before for gap in columns], [gap.after for gap in columns]
        names = [visible(gap.column) for gap in columns]
        paired(axes, names, ("As logged", before), ("After weighting", after))
        axes.axvline(BALANCED, linestyle="--", color=GREY, linewidth=1, zorder=1)
        axes.set_xlabel("Largest gap, in standard deviations")

    caption = (
        "How unlike the whole table the rows that got one action are, for the least balanced "
        "features. Weighting corrects for that, and has done well where the rings are left of the "
        "dashed line. With few rows, chance alone puts some beyond it."
    )
    return Plot("balance", "Is like compared with like?", caption, draw)
