"""The plots of what a regression or a classifier leans on."""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from app.reports.findings.importance import added_loss, group_name
from app.reports.plots.plot import (
    BLUE,
    GREY,
    INK,
    MOST_ROWS,
    ORANGE,
    Axes,
    Plot,
    first_of,
    named_rows,
    set_height,
    whiskers,
    wrapped,
)
from app.reports.wording import above, capital, number, quoted, visible
from app.tasks.supervised.schemas import SupervisedResult
from lowfold.supervised.importance.entries import GroupEffect, Importance, Profile, Region

MOST_MAPS, MOST_EFFECTS = 3, 4
PALE = "#9cc7e0"
AXIS_CELLS = 30
NUMBERED_PATCHES = 5


def importance_plots(result: SupervisedResult) -> Iterator[Plot]:
    if not result.importance:
        return
    yield _ranking(result)
    placed: dict[str, list[tuple[Importance, Region]]] = {}
    for entry in result.importance:
        if entry.region and entry.kind != "whole":
            placed.setdefault(entry.region.profile, []).append((entry, entry.region))
    profiles = {profile.column: profile for profile in result.profiles}
    for name, first in zip(_names("importance_map"), list(placed)[:MOST_MAPS], strict=False):
        draw = _on_image if profiles[first].y else _along_signal
        yield draw(name, profiles[first], placed[first], result)
    effects = [(entry, entry.effect) for entry in result.importance if entry.effect]
    for name, pair in zip(_names("importance_effect"), effects[:MOST_EFFECTS], strict=False):
        yield _effect(name, *pair, result)


def _names(first: str) -> Iterator[str]:
    yield first
    yield from (f"{first}_{n}" for n in count(2))


def _ranking(result: SupervisedResult) -> Plot:
    shown = result.importance[:MOST_ROWS]

    def draw(axes: Axes) -> None:
        places = named_rows(axes, [group_name(entry, result) for entry in shown])
        axes.barh(places, [entry.importance for entry in shown], height=0.7, color=PALE)
        whiskers(axes, places, [entry.interval for entry in shown], across=True, markersize=4)
        axes.set_xlabel(wrapped(capital(added_loss(result))))

    caption = (
        "How much worse the predictions get when a held-out row takes a group of correlated "
        "columns from another row. Where a line reaches zero, the group may not matter. It shows "
        "what the model leans on, not what causes what."
    )
    if not shown[0].columns:  # As stored by 0.1.0.
        caption = (
            "How much worse the predictions get when one column is shuffled, for the columns that "
            "matter most. It shows what the model leans on, not what causes what, and columns "
            "that stand in for each other may all score low."
        )
    caption += first_of(len(shown), len(result.importance), "that matter most")
    return Plot("importance", "Which columns matter", caption, draw)


def _along_signal(
    name: str,
    profile: Profile,
    bands: Sequence[tuple[Importance, Region]],
    result: SupervisedResult,
) -> Plot:
    def draw(axes: Axes) -> None:
        starts, stops = np.array([region.x for _, region in bands]).T
        middles, extent = (starts + stops) / 2, profile.x[-1] - profile.x[0]
        widths, heights = (stops - starts).clip(min=extent / 200), [e.importance for e, _ in bands]
        axes.bar(middles, heights, widths, color=PALE, edgecolor="white", label="Importance")
        whiskers(axes, middles.tolist(), [entry.interval for entry, _ in bands], markersize=3)
        mean = np.array(profile.mean)
        scaled = 0.3 + 0.65 * (mean - mean.min()) / (np.ptp(mean) or 1)
        over = axes.get_xaxis_transform()
        axes.plot(profile.x, scaled, color=GREY, linewidth=1.2, transform=over, label="Average row")
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.set(xlabel=wrapped(visible(profile.name) or "Place"), ylabel="Importance")

    of = f" of {quoted(profile.name or profile.column)}" * (len(result.profiles) > 1)
    caption = (
        f"Each bar is a band's {added_loss(result)}, with its interval. The grey line is the "
        f"average row, which runs from {number(min(profile.mean))} to {number(max(profile.mean))}."
    )
    if any(entry.kind == "band" for entry, _ in bands):
        caption += (
            " A row takes only a band's shape from another row, and keeps its own baseline, so a "
            "level that the whole row shares counts for no band."
        )
    return Plot(name, f"Which bands{of} matter", caption, draw)


def _on_image(
    name: str,
    profile: Profile,
    patches: Sequence[tuple[Importance, Region]],
    result: SupervisedResult,
) -> Plot:
    def draw(axes: Axes) -> None:
        image = np.reshape(profile.mean, (-1, len(profile.x)))
        axes.contourf(profile.x, profile.y, image, levels=10, cmap="gray", alpha=0.55)
        most = max(patches[0][0].importance, 1e-300)
        for rank, (entry, region) in enumerate(patches, 1):
            (left, right), (top, bottom) = region.x, region.y or region.x
            middle = (left + right) / 2, (top + bottom) / 2
            half = np.array([right - left + 1, bottom - top + 1]) / 2
            half *= 0.9 * (max(entry.importance, 0) / most) ** 0.5
            x, y = (middle + half * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])).T
            is_clear = above(entry.interval, 0)
            axes.fill(x, y, facecolor=(ORANGE, 0.45 * is_clear), edgecolor=ORANGE)
            if is_clear and rank <= NUMBERED_PATCHES:
                axes.text(*middle, str(rank), color=INK, ha="center", va="center", weight="bold")
        axes.set(xlabel="Pixel", ylabel="Line", aspect="equal")
        axes.invert_yaxis()
        axes.grid(False)
        set_height(axes, 4.0)

    caption = (
        "The average image, with a box on each patch whose area is its importance. A hollow box's "
        "interval reaches zero. The numbers rank the first few."
    )
    return Plot(name, "Which patches matter", caption, draw)


def _effect(name: str, entry: Importance, effect: GroupEffect, result: SupervisedResult) -> Plot:
    predicted = f"Predicted {quoted(effect.target)}"
    if effect.label is not None:
        predicted = f"Probability of {quoted(effect.label)}"

    def draw(axes: Axes) -> None:
        if effect.levels:
            names = ["(empty)" if level is None else visible(level) for level in effect.levels]
            axes.plot(effect.values, named_rows(axes, names), "o", color=BLUE)
            axes.set_xlabel(wrapped(predicted))
            return
        axes.plot(effect.at, effect.values, "o-", color=BLUE)
        along = quoted(entry.column) + ", against its surroundings" * (effect.axis == "deviation")
        axes.set(xlabel=wrapped(along, AXIS_CELLS), ylabel=wrapped(predicted, AXIS_CELLS))
        if effect.axis == "date":
            days = np.linspace(effect.at[0], effect.at[-1], 3)
            moments = (days * 86_400).astype("datetime64[s]").astype(str)
            shown = slice(10) if days[-1] - days[0] > 2 else slice(11, 16)  # The day or the time.
            axes.set_xticks(days, [moment[shown] for moment in moments])
            axes.margins(x=0.15)

    group = group_name(entry, result, in_sentence=True)
    caption = (
        "The average prediction at each of the commonest levels, other things being equal."
        if effect.levels
        else "The average prediction as rows step to nearby values, other things being equal "
        "(accumulated local effects). Each dot is the middle of a bin of held-out rows."
    )
    if entry.n_columns > 1:
        caption += (
            f" The rest of the group moves with {quoted(entry.column)}, as it does in the table."
        )
    return Plot(name, f"How the prediction moves with {group}", caption, draw)
