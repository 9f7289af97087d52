"""Effects on small logs: their intervals beside least squares, and how far the seed moves them."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from benchmarks.logs import HILLSTROM, generated
from benchmarks.policy import NHEFS
from benchmarks.studies import repeated, run_studies
from benchmarks.tables import MarkdownTable
from lowfold.arrays import Floats
from lowfold.control import Control, Effort
from lowfold.learners.options import Options
from lowfold.policy.fit import fit_policy
from lowfold.policy.goal import Goal
from lowfold.policy.log import read_log
from lowfold.policy.roles import LogRoles
from workers.warmup import warm_up

EFFECT = 1.0
ACTG = "age wtkg hemo homo drugs karnof oprior z30 preanti race gender str2 symptom cd40 cd80"
Problem = tuple[pd.DataFrame, LogRoles]


def trial(n_rows: int, seed: int) -> Problem:
    """Skewed rewards that no feature predicts, skewed features, and slightly unequal arms."""
    random = np.random.default_rng([seed, 11])

    def amounts(share: float, sigma: float) -> Floats:
        return random.binomial(1, share, n_rows) * random.lognormal(1, sigma, n_rows)

    frame = pd.DataFrame(random.binomial(1, [0.15, 0.25, 0.65, 0.85], (n_rows, 4))).add_prefix("is")
    frame[["age", "schooling"]] = random.integers([20, 5], [65, 18], (n_rows, 2))
    frame["earlier"], frame["earliest"] = amounts(0.35, 1), amounts(0.25, 1)
    action = random.binomial(1, 0.5 - 0.15 * frame.is2)
    roles = LogRoles(tuple(frame), "action", "reward")
    return frame.assign(action=action, reward=amounts(0.75, 0.8) + EFFECT * action), roles


def confounded(shape: str, n_rows: int, seed: int) -> Problem:
    """One function of the features is the action's log odds, and is also added to the reward."""
    random = np.random.default_rng([seed, 12])
    frame = pd.DataFrame(random.normal(size=(n_rows, 6))).add_prefix("x")
    cause = {
        "linear": frame.x0 + frame.x1,
        "curved": frame.x0**2 - 1 + np.sin(2 * frame.x1),
        "product": frame.x0 * frame.x1,
        "checkerboard": np.sign(frame.x0 * frame.x1),
    }[shape]
    action, roles = random.binomial(1, special.expit(cause)), LogRoles(tuple(frame), "action", "y")
    return frame.assign(
        action=action, y=cause + EFFECT * action + random.normal(size=n_rows)
    ), roles


def effects(frame: pd.DataFrame, roles: LogRoles, seed: int, effort: Effort) -> Floats:
    """Return each effect against the first action, and its interval's half width. (effects, 2)."""
    goal = Goal(baseline=None if roles.continuous else min(frame[roles.action].tolist()))
    control = Control(seed=seed, effort=effort)
    fit = fit_policy(read_log(frame, roles), goal, control, Options(risk_curve=False))
    ends = np.array([(e.estimate, e.upper) for e in fit.report.effects], dtype=np.float64)
    return np.column_stack([ends[:, 0], ends[:, 1] - ends[:, 0]])


def least_squares(frame: pd.DataFrame, roles: LogRoles) -> tuple[float, float]:
    """Return the action's coefficient and its 95% interval's half width."""
    design = frame[[roles.action, *roles.features]].assign(constant=1).to_numpy(np.float64)
    fit, squares, rank, _ = np.linalg.lstsq(design, frame[roles.reward])
    freedom = len(frame) - rank
    variance = squares[0] / freedom * np.linalg.inv(design.T @ design)[0, 0]
    return float(fit[0]), float(special.stdtrit(freedom, 0.975) * variance**0.5)


def repeat(name: str, n_rows: int, effort: Effort, seed: int) -> list[float]:
    log = trial(n_rows, seed) if name == "trial" else confounded(name, n_rows, seed)
    return [*effects(*log, seed, effort)[0], *least_squares(*log)]


def intervals(options: argparse.Namespace) -> None:
    table = MarkdownTable(
        "Log", "Bias", "Covered", "By least squares", "Median width ratio", "Largest width ratio"
    )
    for name in options.shapes:
        runs = repeated(options.repeats, repeat, name, options.rows, options.effort)
        estimates, widths, plain, plain_widths = np.array(runs).T
        covered = (abs(estimates - EFFECT) <= widths, abs(plain - EFFECT) <= plain_widths)
        table.row(
            name,
            estimates.mean() - EFFECT,
            *(f"{marks.mean():.0%}" for marks in covered),
            *np.quantile(widths / plain_widths, [0.5, 1]),
        )


def problems(data: Path | None, n_rows: int, draw: int) -> Iterator[tuple[str, Problem]]:
    yield "trial", trial(n_rows, draw)
    yield "curved", confounded("curved", n_rows, draw)
    for name in ("bandit", "dose"):
        log = generated(name, n_rows, draw, n_fresh=10)
        yield name, (log.train, log.roles)
    if data is None:
        return
    arms = LogRoles(tuple(ACTG.split()), "arms", "cd420")
    ihdp = LogRoles(tuple(f"x{i}" for i in range(1, 26)), "treatment", "y_factual")
    for name, file, roles in (
        ("nhefs", "nhefs", LogRoles(tuple(NHEFS.split()), "qsmk", "wt82_71")),
        ("ihdp_09", "ihdp_09", ihdp),
        ("hillstrom", "hillstrom", LogRoles(tuple(HILLSTROM), "segment", "visit")),
        ("actg175", "actg175", arms),
        ("actg175, stated", "actg175", replace(arms, propensity=dict.fromkeys("0123", 0.25))),
    ):
        frame = pd.read_csv(data / "policy" / f"{file}.csv.gz")
        yield name, (frame.sample(min(n_rows, len(frame)), random_state=draw), roles)


def seeds(options: argparse.Namespace) -> None:
    """Each seed also gets the rows in another order. The effect that moves most counts."""
    ranges: dict[str, list[float]] = {}
    for draw in range(options.draws):
        for name, (frame, roles) in problems(options.data, options.rows, draw):
            shuffles = (frame.sample(frac=1, random_state=seed) for seed in range(options.seeds))
            runs = [
                effects(shuffled.reset_index(drop=True), roles, seed, options.effort)
                for seed, shuffled in enumerate(shuffles)
            ]
            estimates, widths = np.array(runs).T
            moves = np.ptp(estimates, axis=1) / (widths.mean(1) / special.ndtri(0.975))
            ranges.setdefault(name, []).append(np.nanmax(moves))
    table = MarkdownTable("Log", "Median range over the seeds, in standard errors", "Largest")
    for name, by_draw in ranges.items():
        table.row(name, *(f"{move:.2f}" for move in np.quantile(by_draw, [0.5, 1])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="holds policy/")
    parser.add_argument(
        "--shapes", nargs="+", default=["trial", "linear", "curved", "product", "checkerboard"]
    )
    parser.add_argument("--rows", type=int, default=400)
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--effort", default="fast")
    warm_up("cpu")
    run_studies(parser, intervals, seeds)


if __name__ == "__main__":
    main()
