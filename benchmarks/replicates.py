"""Whether a fit's figures hold for new samples when each sample was scanned several times."""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.tables import MarkdownTable
from lowfold.control import Control, Effort
from lowfold.learners.options import Options
from lowfold.storage import for_serving
from lowfold.supervised.dataset import Roles
from lowfold.supervised.fit import fit_supervised
from lowfold.supervised.metrics import RegressionMetrics

SAMPLES = 100
NEW_SAMPLES = 1000
WAVELENGTHS = 80
PEAKS = 10
SCANS = range(2, 11)
SIGNALS = {"noise": 0.0, "signal": 1.5}


@dataclass(frozen=True)
class Trial:
    has_id: bool
    grouped: bool
    claims_skill: bool
    coverage: float
    error_ratio: float
    """The reported RMSE over that on new samples."""


def spectra(scans: list[int], signal: float, random: np.random.Generator) -> pd.DataFrame:
    """Return so many noisy scans of each sample, which share the sample's target."""
    offsets = np.linspace(0, 1, WAVELENGTHS) - np.linspace(0.05, 0.95, PEAKS)[:, None]
    peaks = 1 / (1 + (offsets / 0.04) ** 2)
    amounts = random.normal(size=(len(scans), PEAKS))
    targets = signal * (amounts[:, 2] + np.tanh(amounts[:, 6])) + random.normal(size=len(scans))
    sample = np.arange(len(scans)).repeat(scans)
    cells = (amounts @ peaks)[sample] + random.normal(0, 0.02, (len(sample), WAVELENGTHS))
    table = pd.DataFrame(cells).add_prefix("nm")
    return table.assign(sample=[f"S{i}" for i in sample], target=targets.round(2)[sample])


def trial(seed: int, signal: float, effort: Effort) -> Trial:
    """Seeds take each number of scans in turn, and every other one has the id column."""
    has_id = seed % 2 == 0
    scans = [SCANS[seed % len(SCANS)]] * SAMPLES
    table = spectra(scans + [1] * NEW_SAMPLES, signal, np.random.default_rng(seed))
    table = table if has_id else table.drop(columns="sample")
    known, new = table[: sum(scans)], table[sum(scans) :]
    roles = Roles(tuple(table.columns.drop("target")), ("target",))
    control = Control(effort=effort, seed=seed)
    fit = fit_supervised(known, roles, "auto", control, Options(risk_curve=False))
    predicted, truth = for_serving(fit.model).predict(new), new[["target"]].to_numpy()
    assert isinstance(fit.metrics, RegressionMetrics) and fit.metrics.r2
    assert predicted.lower is not None and predicted.upper is not None
    return Trial(
        has_id=has_id,
        grouped=any(notice.code == "grouped" for notice in fit.warnings),
        claims_skill=(fit.metrics.r2.lower or 0) > 0,
        coverage=float(np.mean((predicted.lower <= truth) & (truth <= predicted.upper))),
        error_ratio=fit.metrics.rmse.estimate / np.mean((predicted.values - truth) ** 2) ** 0.5,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--effort", default="fast")
    parser.add_argument("--targets", nargs="+", choices=SIGNALS, default=SIGNALS)
    options = parser.parse_args()
    table = MarkdownTable(
        *("Target", "Id column", "Fits", "`grouped`", "Skill claimed"),
        *("Mean coverage", "Fits covering 90%", "Reported over new RMSE", "Median miss"),
    )
    for name in options.targets:
        every = [trial(seed, SIGNALS[name], options.effort) for seed in range(options.seeds)]
        for label, wanted in ("with", [True]), ("without", [False]), ("**all**", [True, False]):
            if not (trials := [fit for fit in every if fit.has_id in wanted]):
                continue
            coverages = np.array([fit.coverage for fit in trials])
            ratios = np.array([fit.error_ratio for fit in trials])
            table.row(
                *(name, label, len(trials)),
                sum(fit.grouped for fit in trials),
                sum(fit.claims_skill for fit in trials),
                f"{coverages.mean():.1%}",
                int((coverages >= 0.9).sum()),
                f"{np.median(ratios):.2f}",
                f"{np.median(np.abs(ratios - 1)):.1%}",
            )


if __name__ == "__main__":
    main()
