"""Draws each data set's error as a ratio to each peer's."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure


def plot_ratios(ratios: dict[str, dict[str, float]], path: Path) -> None:
    """`ratios` is keyed by peer, and then by data set."""
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "lowfold"}):
        figure = Figure(figsize=(7, 4), layout="constrained")
        axes = figure.add_subplot(xscale="log", xlabel="Lowfold's error over the peer's")
        for (peer, by_set), marker in zip(ratios.items(), "osD^v", strict=False):
            axes.scatter(list(by_set.values()), list(by_set), label=peer, marker=marker, alpha=0.8)
        axes.axvline(1, color="black", linewidth=1)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_title("Lowfold wins to the left of the line, and loses to the right", size=11)
        axes.invert_yaxis()
        axes.grid(axis="y", alpha=0.3)
        axes.legend()
        figure.savefig(path, metadata={"Date": None})
