"""How an effect differs between rows, in a plot."""

from collections.abc import Iterator

from app.reports.findings.heterogeneity import counted_rows, ranked
from app.reports.findings.policy_terms import PolicyJob, action, condition, reward
from app.reports.plots.plot import GREY, ORANGE, Axes, Plot, named_rows, whiskers, wrapped
from app.reports.wording import percent
from lowfold.intervals import Interval
from lowfold.policy.results.heterogeneity import VaryingEffect

MOST_PLOTS = 2


def plots(job: PolicyJob) -> Iterator[Plot]:
    if measured := job.result.heterogeneity:
        for rank, varying in enumerate(ranked(job, measured)[:MOST_PLOTS]):
            name = f"heterogeneity_{rank + 1}" if rank else "heterogeneity"
            yield _subgroups(job, name, varying, action(job, measured.baseline))


def _subgroups(job: PolicyJob, name: str, varying: VaryingEffect, baseline: str) -> Plot:
    rows: list[tuple[str, Interval]] = [
        (f"Where {condition(side.condition)} ({percent(side.share)})", side.effect)
        for division in varying.columns
        for side in (division.best, division.rest)
    ]
    if varying.best_third and varying.worst_third:
        rows.append(("The model's most promising third", varying.best_third))
        rows.append(("Its least promising third", varying.worst_third))

    def draw(axes: Axes) -> None:
        places, effects = named_rows(axes, [text for text, _ in rows]), [e for _, e in rows]
        whiskers(axes, places[::2], effects[::2], across=True, color=ORANGE, marker="D")
        whiskers(axes, places[1::2], effects[1::2], across=True)
        axes.axvline(0, color=GREY, linewidth=1, zorder=1)
        axes.set_xlabel(wrapped(f"Change in {reward(job.spec)}"))

    caption = (
        f"The effect of {action(job, varying.action)} against {baseline}, for pairs of subgroups."
        f"{counted_rows(varying)} A diamond marks the more favourable of a pair. Bars are "
        "intervals, which allow for the search that picked them. A column may only stand in for "
        "another that goes with it."
    )
    return Plot(name, "How an effect differs between rows", caption, draw)
