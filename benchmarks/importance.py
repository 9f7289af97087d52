"""Whether importance is steady on real spectra, finds planted bands, and clears useless columns.

Two fits' overlap is the share of columns that their top three bands have in common, out of the
larger of the two sets. It is averaged over the pairs of seeds.
"""

import argparse
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from benchmarks.direct import fit_directly
from benchmarks.planted_spectra import N_PLANTED, planted_spectra
from benchmarks.protocol import RealProblem, real_data_options, real_problems
from benchmarks.studies import run_studies
from benchmarks.tables import MarkdownTable
from lowfold.control import Control
from lowfold.supervised.importance.entries import Importance

TOP = 3
USELESS = {
    "regression, 100 rows": ("regression", 100, 20),
    "regression, 1,500 rows": ("regression", 1500, 20),
    "classification, 200 rows": ("classification", 200, 20),
    "regression, 100 rows, 500 columns": ("regression", 100, 500),
}


def importance(frame: pd.DataFrame, task: str, seed: int) -> list[Importance]:
    return fit_directly(frame, task, Control(seed=seed), risk_curve=False).fit.importance


def top_columns(problem: RealProblem) -> tuple[set[str], set[str]]:
    """Return the columns of the top three entries, and those of the first."""
    names = list(problem.features)
    spans = [
        set(names[names.index(entry.columns[0]) : names.index(entry.columns[-1]) + 1])
        for entry in importance(problem.train, problem.task, problem.seed)[:TOP]
    ]
    return set().union(*spans), spans[0]


def overlap(sets: list[set[str]]) -> str:
    shares = [len(a & b) / max(len(a), len(b)) for a, b in combinations(sets, 2)]
    return f"{np.mean(shares or [1.0]):.0%}"


def stability(options: argparse.Namespace) -> None:
    table = MarkdownTable(
        "Set", "Overlap, same rows", "Overlap, other rows", "Of the first band", "Spectrum covered"
    )
    for name in options.sets:
        problems = real_problems(options.data, name, options.seeds)
        other = list(map(top_columns, problems))
        same = [other[0], *(top_columns(replace(problems[0], seed=p.seed)) for p in problems[1:])]
        covered = np.mean([len(top) for top, _ in same + other]) / len(problems[0].features)
        tops = (overlap([top for top, _ in fits]) for fits in (same, other))
        table.row(name, *tops, overlap([first for _, first in other]), f"{covered:.0%}")


def planted(options: argparse.Namespace) -> None:
    table = MarkdownTable("Target", "Rows", "Columns", "Peaks in the top three", "Spectrum covered")
    for curved, n_rows, n_columns in ((False, 60, 200), (False, 200, 1000), (True, 200, 400)):
        n_rows, n_found, covered = min(n_rows, options.most_rows), 0, []
        for seed in range(options.spectra):
            frame, centres = planted_spectra(n_rows, n_columns, seed, curved)
            top = importance(frame, "regression", seed)[:TOP]
            bands = [entry.region.x for entry in top if entry.region and entry.kind != "whole"]
            n_found += sum(any(a <= centre <= b for a, b in bands) for centre in centres)
            covered.append(sum(entry.n_columns for entry in top) / n_columns)
        found = f"{n_found} of {N_PLANTED * options.spectra}"
        table.row(
            "curved" if curved else "linear", n_rows, n_columns, found, f"{np.mean(covered):.0%}"
        )


def useless(options: argparse.Namespace) -> None:
    """Two independent columns decide the target, and the first has a near copy."""
    table = MarkdownTable(
        "Problem", "Useless entries", "Include zero", "Above zero", "Useful ones above zero"
    )
    for problem, (task, n_rows, n_columns) in USELESS.items():
        idle, n_useful = [], 0
        for seed in range(options.repeats):
            random = np.random.default_rng(seed)
            cells = random.normal(size=(min(n_rows, options.most_rows), n_columns))
            cells[:, 2] = cells[:, 0] + 0.1 * cells[:, 2]
            target = cells[:, 0] + np.sin(1.5 * cells[:, 1]) + 0.5 * random.normal(size=len(cells))
            frame = pd.DataFrame(cells).add_prefix("x")
            frame["target"] = target > 0 if task == "classification" else target
            for entry in importance(frame, task, seed):
                if {"x0", "x1", "x2"} & set(entry.columns):
                    n_useful += (entry.lower or 0) > 0
                elif entry.importance:  # A column that the model never reads is trivially right.
                    idle.append((entry.lower or 0, entry.upper or 0))
        lower, upper = np.array(idle).reshape(-1, 2).T
        counts = np.sum((lower <= 0) & (upper >= 0)), np.sum(lower > 0)
        shares = (f"{count / max(len(idle), 1):.1%}" for count in counts)
        table.row(problem, len(idle), *shares, f"{n_useful} of {2 * options.repeats}")


def main() -> None:
    parser = real_data_options(__doc__)
    spectra = ["gasoline", "tecator", "wheat", "biscuit", "peach", "nirsoil"]
    parser.set_defaults(sets=spectra, seeds=5)
    parser.add_argument("--spectra", type=int, default=8)
    parser.add_argument("--repeats", type=int, default=8)
    parser.add_argument("--most-rows", type=int, default=1500)
    run_studies(parser, stability, planted, useless)


if __name__ == "__main__":
    main()
