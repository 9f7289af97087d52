"""Whether generated rows keep a table's rules, how often a false one is found, and the cost."""

import argparse
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp

from app.tables.frames import frame_of, table_of
from benchmarks.ruled_tables import TABLES, RuledTable, independent, planted
from benchmarks.studies import run_studies
from benchmarks.tables import MarkdownTable
from lowfold.control import Control
from lowfold.distribution.fit import train_generator
from lowfold.distribution.rules.find import find_rules
from lowfold.distribution.rules.ruleset import Rules
from lowfold.distribution.table import Form, TrainingTable, read_table
from lowfold.distribution.withholding import guard
from lowfold.frames.column_types import is_iso_dates
from lowfold.learners.options import Options
from workers.warmup import warm_up

GENERATED_ROWS = 5000
MEASURED = (
    "Rules",
    "Draws kept",
    "Worst KS",
    "Real identifiers",
    "Finding (s)",
    "Fit (s)",
    "Share of the fit",
)


@dataclass(frozen=True)
class Generated:
    table: TrainingTable
    rows: pd.DataFrame
    figures: tuple[float, ...]
    """As `MEASURED` names them."""


def generate(frame: pd.DataFrame, seed: int, options: argparse.Namespace) -> Generated:
    frame, control = frame_of(table_of(frame)), Control(seed=seed, effort=options.effort)
    began = time.process_time()
    table = read_table(frame, list(frame), Form(), Options(), control)
    model = guard(table, train_generator(table, Form(), control).model).model
    fitted = time.process_time()
    find_rules(table.cells, table.persons)
    finding, fit = time.process_time() - fitted, fitted - began
    rows, random = model.frame(options.generated, seed), np.random.default_rng(seed)
    draws = [m.draw(2000, random) for m in (model, replace(model, rules=Rules(), order=()))]
    n_real = sum(
        int(rows[name].isin(frame[name].dropna()).sum()) for name in table.identifiers.names
    )
    numbers = table.encoder.numbers
    columns = zip(*(table.encoder.cells(some, numbers).T for some in (frame, rows)), strict=True)
    worst = max(ks_2samp(*pair, nan_policy="omit", method="asymp").statistic for pair in columns)
    kept = min(len(draws[0]) / len(draws[1]), 1.0)
    return Generated(
        table, rows, (len(table.rules.describe()), kept, worst, n_real, finding, fit, finding / fit)
    )


def print_planted(
    name: str, tables: list[RuledTable], options: argparse.Namespace, out: MarkdownTable
) -> None:
    fits = [generate(table.frame, seed, options) for seed, table in enumerate(tables)]
    broken = max(max(t.broken(fit.rows).values()) for t, fit in zip(tables, fits, strict=True))
    out.row(name, broken, *np.mean([fit.figures for fit in fits], axis=0).tolist())


def kept(options: argparse.Namespace) -> None:
    out = MarkdownTable("Table", "Most rows that break a rule", *MEASURED)
    for name in options.tables:
        tables = [
            TABLES[name](np.random.default_rng(s), options.rows) for s in range(options.seeds)
        ]
        print_planted(name, tables, options, out)


def wide(options: argparse.Namespace) -> None:
    out = MarkdownTable("Rows × columns", "Most rows that break a rule", *MEASURED)
    for n_rows in (options.rows // 8, options.rows):
        table = planted(np.random.default_rng(0), n_rows, options.columns)
        print_planted(f"{n_rows:,} × {options.columns:,}", [table], options, out)


def false(options: argparse.Namespace) -> None:
    out = MarkdownTable("Rows", "Columns", "Tables", "With a false rule")
    for n_rows, n_columns in ((50, 8), (50, 30), (200, 30), (50, 300), (2000, 30)):
        random, n_tables = np.random.default_rng(0), max(8 * options.trials // n_columns, 1)
        frames = (independent(random, n_rows, n_columns) for _ in range(n_tables))
        rules = (find_rules(frame, np.arange(n_rows)).describe() for frame in frames)
        # A flag that is never set in so few rows is listed, but no generator would set it anyway.
        n_false = sum(any(rule.kind != "constant" for rule in some) for some in rules)
        out.row(n_rows, n_columns, n_tables, n_false)


def given(options: argparse.Namespace) -> None:
    """Count the rules that are found again among the real and the generated rows together."""
    if not options.table:
        return
    out = MarkdownTable("Table", "Found again", *MEASURED)
    for path in options.table:
        frame = pd.read_csv(path)
        dates = [n for n in frame if frame[n].dtype.kind == "O" and is_iso_dates(frame[n])]
        fit = generate(frame.assign(**{n: pd.to_datetime(frame[n]) for n in dates}), 0, options)
        real = fit.table.cells
        both = pd.concat([real, fit.rows[real.columns]], ignore_index=True)
        again = {frozenset(r.columns) for r in find_rules(both, np.arange(len(both))).describe()}
        n_kept = sum(
            both[r.columns[0]].isin(real[r.columns[0]]).all()
            if r.kind == "codes"
            else frozenset(r.columns) in again
            for r in fit.table.rules.describe()
        )
        out.row(path.name, n_kept, *fit.figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--table", nargs="+", type=Path, help="CSV files of your own")
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--columns", type=int, default=2000)
    parser.add_argument("--generated", type=int, default=GENERATED_ROWS)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--effort", default="standard")
    warm_up("cpu")
    run_studies(parser, kept, wide, false, given)


if __name__ == "__main__":
    main()
