"""The plots of a geometry job."""

from collections.abc import Iterator

from app.reports.findings.geometry import UNITS, GeometryJob
from app.reports.plots.plot import BLUE, GREY, ORANGE, Axes, Plot, whiskers
from app.reports.wording import percent
from app.tasks.geometry import GeometryResult


def plots(job: GeometryJob) -> Iterator[Plot]:
    yield _projection(job.result)
    if len(job.result.by_scale) > 1:
        yield _by_scale(job.result)


def principal_plane(axes: Axes) -> None:
    axes.set(xlabel="Direction of most spread", ylabel="Direction of next most")


def _projection(result: GeometryResult) -> Plot:
    def draw(axes: Axes) -> None:
        places = zip(*((point.x, point.y) for point in result.projection.points), strict=True)
        axes.plot(*places, "o", color=BLUE, alpha=0.5, markersize=4, markeredgewidth=0)
        principal_plane(axes)

    caption = (
        "Each dot is a row, seen along the two directions in which the rows spread most. These "
        f"show {percent(result.projection.variance_share)} of the variance; the rest is out of "
        "sight. Look for curves, sheets and clusters."
    )
    return Plot("projection", "The rows in two dimensions", caption, draw)


def _by_scale(result: GeometryResult) -> Plot:
    def draw(axes: Axes) -> None:
        radii, dims = [s.radius for s in result.by_scale], [s.dim for s in result.by_scale]
        whiskers(axes, radii, dims, linestyle="-", label="At each scale")
        axes.axhline(result.intrinsic_dim.estimate, linestyle="--", color=ORANGE, label="Estimate")
        if steady := result.plateau:
            axes.axvspan(steady.from_radius, steady.to_radius, color=GREY, alpha=0.15, linewidth=0)
        axes.set(xlabel=f"Radius, in {UNITS[result.units]}", ylabel="Dimension")
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        if min(radii) > 0:
            axes.set_xscale("log")

    caption = (
        "The number of ways in which neighbouring rows vary, from small neighbourhoods to large. "
        "Noise raises it on the left, and bends distort it on the right. "
    ) + ("It holds steady in the shaded part." if result.plateau else "It never holds steady.")
    return Plot("dimension_by_scale", "Dimension at each scale", caption, draw)
