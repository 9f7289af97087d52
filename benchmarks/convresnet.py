"""Trained ConvResNets: the thesis's class beside its rates, and the sliding one beside others."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.direct import fit_directly, log_slope
from benchmarks.events import EVENTS, event_problem, moved_about
from benchmarks.protocol import RealProblem, real_problems, set_names
from benchmarks.studies import run_studies
from benchmarks.tables import MarkdownTable
from benchmarks.timed_fit import timed_fit, timed_fit_in
from lowfold.arrays import Floats
from lowfold.control import Control
from lowfold.learners.convresnet import MOST_POSITIONS, new_convresnet
from lowfold.learners.neural import NetworkConfiguration
from lowfold.learners.options import Options, Setting
from lowfold.learners.registry import LEARNERS
from lowfold.learners.sizing import NetworkSize, Scaling
from lowfold.losses.squared import SquaredError
from lowfold.representations.features import Features
from lowfold.representations.pca import PrincipalAxes
from lowfold.selection.space import SearchSpace
from lowfold.supervised.dataset import Roles
from lowfold.supervised.preparation import prepare
from lowfold.synthetic.generator import Generator

NUDGE = 0.01

Fit = Callable[..., tuple[Any, ...]]
"""The arguments of `timed_fit` -> predictions, and then CPU seconds."""


def on_torus(angles: Floats) -> Floats:
    return np.stack([np.cos(angles), np.sin(angles)], axis=2).reshape(len(angles), -1)


@torch.no_grad()
def errors(
    generator: Generator, n_rows: int, n_blocks: int, control: Control
) -> tuple[float, float]:
    """Return the squared errors of the value, and of its gradient along the torus's two angles."""
    data = prepare(
        generator.draw(n_rows).frame, Roles(generator.features, ("target",)), SquaredError()
    )
    sample, scaling = data.sample(np.arange(n_rows), control), Scaling(n_rows, 2, 2)
    setting = Setting(data.encoder, data.target, data.loss, Options("convresnet"), scaling)
    transform = PrincipalAxes(rank=MOST_POSITIONS).fit(Features(data.encoder, sample.rows))
    size = NetworkSize(n_blocks, scaling.residual().width)
    network = NetworkConfiguration(setting, new_convresnet, size).fit(transform, sample, control, 0)

    def miss(angles: Floats) -> Floats:
        rows = data.encoder.encode(generator.embed(on_torus(angles))).matrix
        values = data.target.decode(network(transform(rows)))[:, 0].numpy()
        return values - generator.truth(on_torus(angles))

    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (4000, 2))
    gradients = [
        (miss(angles + step) - miss(angles - step)) / (2 * NUDGE) for step in NUDGE * np.eye(2)
    ]
    return float(np.mean(miss(angles) ** 2)), float(np.square(gradients).sum(0).mean())


def _controls(options: argparse.Namespace) -> list[Control]:
    return [Control(seed=seed, effort=options.effort) for seed in range(options.seeds)]


def blocks(options: argparse.Namespace) -> None:
    table = MarkdownTable("Blocks", "`besov` value", "`torus` value", "`torus` slope")
    for n_blocks in options.blocks:
        besov, torus = (
            np.mean([errors(generator, options.rows, n_blocks, c) for c in _controls(options)], 0)
            for generator in (Generator("besov", noise=0), Generator("torus", noise=0))
        )
        table.row(n_blocks, besov[0], *torus)


def risk(options: argparse.Namespace) -> None:
    table, generator = MarkdownTable("Rows", "Excess logistic risk"), Generator("two_class")
    risks = []
    for n_rows in options.sizes:
        fits = [
            fit_directly(
                generator.draw(n_rows, c.seed).frame, "classification", c, network="convresnet"
            )
            for c in _controls(options)
        ]
        risks.append(float(np.mean([fit.true_error(generator) for fit in fits])))
        table.row(n_rows, risks[-1])
    table.row("Slope", log_slope(options.sizes, risks))
    table.row("Theorem 4.2's", -Scaling(1, 2, 2).classification_rate)


def _compare(
    sets: dict[str, list[RealProblem]], fits: dict[str, Fit], options: argparse.Namespace
) -> None:
    table = MarkdownTable("Set", "Rows", *(f"{name} (s)" for name in fits))
    for name, problems in sets.items():
        cells = []
        for fit in fits.values():
            runs = [fit(p.train, p.test, p.task, p.seed, options.effort) for p in problems]
            error = np.mean([p.error(run[0]) for p, run in zip(problems, runs, strict=True)])
            cells.append(f"{error:.3g} ({np.mean([run[1] for run in runs]):.1f})")
        table.row(name, f"{len(problems[0].train):,}", *cells)


def _rivals(options: argparse.Namespace) -> dict[str, Fit]:
    return {
        "`convresnet`": partial(timed_fit, network="convresnet"),
        "Its 0.1.0 form": partial(timed_fit_in, options.before, network="convresnet"),
        "`feedforward`": partial(timed_fit, network="feedforward"),
        "Default": timed_fit,
    }


def real(options: argparse.Namespace) -> None:
    sets = {n: real_problems(options.data, n, options.seeds) for n in set_names(options.sets)}
    _compare(sets, _rivals(options), options)


def _moving(options: argparse.Namespace) -> dict[str, list[RealProblem]]:
    seeds, n_rows = range(options.seeds), options.rows
    sets = {n: [event_problem(n, n_rows, options.length, seed) for seed in seeds] for n in EVENTS}
    for name in options.moved:
        problems = real_problems(options.data, name, options.seeds)
        sets[f"{name}, moved"] = [moved_about(problem, n_rows) for problem in problems]
    return sets


def moving(options: argparse.Namespace) -> None:
    others = tuple(learner for learner in LEARNERS if learner.name != "convresnet")
    without = partial(timed_fit, space=SearchSpace(others))
    _compare(_moving(options), _rivals(options) | {"Default without it": without}, options)


def growth(options: argparse.Namespace) -> None:
    table = MarkdownTable("Rows", "Length", "Error", "Seconds", "MiB")
    for more_rows, longer in ((1, 1), (10, 1), (1, 10)):
        p = event_problem("pitch", more_rows * options.rows, longer * options.length, 0)
        predicted, *costs = timed_fit_in(
            Path(__file__).parents[1],
            p.train,
            p.test,
            p.task,
            0,
            options.effort,
            network="convresnet",
        )
        table.row(f"{len(p.train):,}", f"{longer * options.length:,}", p.error(predicted), *costs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=8000)
    parser.add_argument("--blocks", nargs="+", type=int, default=[1, 2, 4])
    parser.add_argument("--sizes", nargs="+", type=int, default=[500, 2000, 8000])
    parser.add_argument("--length", type=int, default=256)
    parser.add_argument("--data", type=Path, help="holds supervised/NAME.csv.gz")
    parser.add_argument("--sets", nargs="+", default=["signals"], help="suites or data sets")
    parser.add_argument("--moved", nargs="+", default=[], help="sets of square images")
    parser.add_argument("--before", type=Path, help="a checkout whose ConvResNet does not slide")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--effort", default="standard")
    run_studies(parser, blocks, risk, real, moving, growth)


if __name__ == "__main__":
    main()
