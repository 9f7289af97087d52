"""What the checks before a fit find on real tables, and what they cost."""

import argparse
import time

import numpy as np
import pandas as pd

from benchmarks.protocol import real_data_options, real_problems, set_names
from benchmarks.studies import run_studies
from benchmarks.tables import MarkdownTable
from lowfold.losses.log_loss import LogLoss
from lowfold.losses.squared import SquaredError
from lowfold.preprocessing.conventions import Conventions
from lowfold.supervised.dataset import Roles
from lowfold.supervised.goal import Goal
from lowfold.supervised.inspection import inspect
from lowfold.supervised.preparation import prepare

CHECKS = ("grouped", "wild_target", "missing_code", "code_columns")


def checked(frame: pd.DataFrame, task: str) -> tuple[list[str], float]:
    """Return what was found, and the CPU seconds beyond those of encoding the table unchecked."""
    roles = Roles(tuple(name for name in frame if name != "target"), ("target",))
    classifies, began = task == "classification", time.process_time()
    prepare(frame, roles, LogLoss() if classifies else SquaredError(), conventions=Conventions())
    encoded = time.process_time()
    table = inspect(frame, roles, LogLoss() if classifies else "auto", Goal())
    seconds = max((time.process_time() - encoded) - (encoded - began), 0.0)
    found = [f"`{notice.code}`" for notice in table.data.warnings if notice.code in CHECKS]
    found += [f"`suspected_leak` ({leak.column})" for leak in table.leaks]
    found += [
        f"`loss: {loss}`" for b in table.blocks if (loss := b.loss.name) not in ("squared", "log")
    ]
    return found, seconds


def alarms(options: argparse.Namespace) -> None:
    table, total, n_quiet = MarkdownTable("Set", "Found, and on how many seeds"), 0.0, 0
    for name in set_names(options.sets):
        problems = real_problems(options.data, name, options.seeds)
        found, seconds = zip(*(checked(p.train, p.task) for p in problems), strict=True)
        counts = pd.Series([item for items in found for item in set(items)]).value_counts()
        total, n_quiet = total + float(np.mean(seconds)), n_quiet + counts.empty
        if not counts.empty:
            table.row(name, ", ".join(f"{item} {n}" for item, n in counts.sort_index().items()))
    table.row(f"The other {n_quiet}", "Nothing")
    print(f"\nThe checks take {total:.1f} CPU seconds over all the sets.")


def growth(options: argparse.Namespace) -> None:
    table = MarkdownTable("Rows", "Plain (s)", "With replicates, a code and a slip (s)")
    for n_rows in options.rows:
        random = np.random.default_rng(0)
        plain = pd.DataFrame(random.normal(size=(n_rows, 20))).add_prefix("x")
        plain["target"] = 50 + 5 * plain.x0 * plain.x1 + random.normal(size=n_rows)
        untidy = plain.iloc[np.arange(n_rows) // 3].reset_index(drop=True)
        untidy.iloc[:, :20] += random.normal(0, 0.01, (n_rows, 20))
        untidy.loc[::17, "x2"], untidy.loc[5, "target"] = -999, 50_000
        table.row(f"{n_rows:,}", *(checked(frame, "regression")[1] for frame in (plain, untidy)))


def main() -> None:
    parser = real_data_options(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    run_studies(parser, alarms, growth)


if __name__ == "__main__":
    main()
