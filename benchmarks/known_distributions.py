"""Generated rows against fresh ones, on distributions that can be drawn from at will."""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from scipy import stats
from scipy.linalg import subspace_angles

from benchmarks.studies import run_studies
from benchmarks.tables import MarkdownTable
from lowfold.arrays import Floats
from lowfold.control import Control
from lowfold.distribution.distances import wasserstein
from lowfold.distribution.fit import TrainedGenerator, train_generator
from lowfold.distribution.generator import GeneratorNetwork
from lowfold.distribution.report import report
from lowfold.distribution.table import Form, TrainingTable, read_table
from lowfold.learners.options import Options
from lowfold.synthetic.generator import Generator
from workers.warmup import warm_up

N_SLICES = 128

Sampler = Callable[[int, int], pd.DataFrame]
"""Gives this many rows for a seed."""


@dataclass(frozen=True)
class Fit:
    source: Generator
    train: pd.DataFrame
    table: TrainingTable
    trained: TrainedGenerator
    cpu_seconds: float

    def floor(self, n_rows: int, seed: int) -> pd.DataFrame:
        return self.train.sample(n_rows, random_state=seed)

    def resampled(self, n_rows: int, seed: int) -> pd.DataFrame:
        return self.train.sample(n_rows, replace=True, random_state=seed)

    def served(self, n_rows: int, seed: int) -> pd.DataFrame:
        return self.trained.model.frame(n_rows, seed)

    def network(self, n_rows: int, seed: int) -> pd.DataFrame:
        """The network's own rows, with no rejection and no map for each column."""
        return self._unscaled(replace(self._generator, rejection=None), n_rows, seed)

    def start(self, n_rows: int, seed: int) -> pd.DataFrame:
        """The network's own rows without the block that the critic trained."""
        start = replace(self._generator, rejection=None, last_block=None)
        return self._unscaled(start, n_rows, seed)

    def worst_mode(self) -> float:
        """Return the largest relative error in the share of one of `ring`'s modes."""
        if self.source.problem != "ring":
            return np.nan
        latent = self.served(20_000, 0).to_numpy() @ self.source.embedding(2)[0].T
        modes = np.round(np.arctan2(latent[:, 1], latent[:, 0]) * 4 / np.pi).astype(int) % 8
        return float(np.abs(8 * np.bincount(modes, minlength=8) / len(modes) - 1).max())

    @property
    def _generator(self) -> GeneratorNetwork:
        assert isinstance(self.trained.model.generator, GeneratorNetwork)
        return self.trained.model.generator

    def _unscaled(self, generator: GeneratorNetwork, n_rows: int, seed: int) -> pd.DataFrame:
        data, scaler = self.table.data, self.table.data.encoder.scaler
        learnt, rows = (
            (part / data.weights * scaler.scale + scaler.centre).numpy()
            for part in (data.rows, generator(n_rows, np.random.default_rng(seed)))
        )
        for i, real in enumerate(self.train.to_numpy().T):
            # A column with heavy tails is learnt on a bent scale.
            if not np.allclose(learnt[:, i], real, atol=1e-3):
                rows[:, i] = np.interp(rows[:, i], np.sort(learnt[:, i]), np.sort(real))
        return pd.DataFrame(rows)


def fit(source: Generator, n_rows: int, form: Form, options: argparse.Namespace) -> Fit:
    seed = source.embedding_seed
    train, control = source.draw(n_rows, seed).frame, Control(seed=seed, effort=options.effort)
    began = time.process_time()
    table = read_table(train, list(train), form, Options(), control)
    trained = train_generator(table, form, control)
    return Fit(source, train, table, trained, time.process_time() - began)


def distances(source: Generator, size: int, n_draws: int, *samplers: Sampler) -> Floats:
    """Return each sampler's mean Wasserstein-1 from the same samples of fresh rows."""
    totals = np.zeros(len(samplers))
    for draw in range(n_draws):
        fresh = source.draw(size, 1000 * (source.embedding_seed + 1) + draw).frame
        samples = (torch.tensor(sampler(size, draw).to_numpy()) for sampler in samplers)
        totals += [wasserstein(rows, torch.tensor(fresh.to_numpy())) for rows in samples]
    return totals / n_draws


def known(options: argparse.Namespace) -> None:
    """The default settings. The time includes the report, as a job's does."""
    headings = "Training rows", "Lowfold", "Ratio", "Resampled rows' ratio", "Worst mode"
    table = MarkdownTable("Problem", "D", *headings, "Dimension", "Angle", "Critic steps", "CPU s")
    for name in options.problems:
        for dim in options.dims:
            runs = []
            for seed in range(options.seeds):
                run = fit(source := Generator(name, dim, seed), options.rows, Form(), options)
                began = time.process_time()
                subspace = report(run.table, run.trained, 0.95).subspace
                seconds = run.cpu_seconds + time.process_time() - began
                assert subspace and subspace.basis
                plane, basis = source.embedding(source.n_coordinates)[0], np.array(subspace.basis)
                angle = np.degrees(subspace_angles(plane.T, basis.T)).max()
                samplers = run.floor, run.served, run.resampled
                means = distances(run.source, options.rows // 2, options.draws, *samplers)
                steps = run.trained.critic_steps
                runs.append([*means, seconds, run.worst_mode(), angle, steps, len(basis)])
            floor, ours, resampled, seconds = np.mean(runs, 0)[:4]
            mode, angle, steps = np.max(runs, 0)[4:7]
            dims = ", ".join(str(figures[-1]) for figures in runs)
            cells = ours / floor, resampled / floor, _percent(mode), dims, f"{angle:.2g}°"
            table.row(name, dim, floor, ours, *cells, int(steps), seconds)


def adversarial(options: argparse.Namespace) -> None:
    """Distances as multiples of the floor: in a subspace, and in the problem's own few columns."""
    headings = "Floor", "Start", "Network alone", "Served", "Worst mode", "Critic steps", "CPU s"
    table = MarkdownTable("Problem", "Structure", "D", *headings)
    for name in options.problems:
        shapes = [(Form("subspace"), dim) for dim in options.dims]
        for form, dim in [*shapes, (Form("full"), Generator(name).n_coordinates)]:
            runs, form = [], replace(form, training="adversarial")
            for seed in range(options.seeds):
                run = fit(Generator(name, dim, seed), options.rows, form, options)
                samplers = run.floor, run.start, run.network, run.served
                means = distances(
                    run.source, options.rows // 2, options.adversarial_draws, *samplers
                )
                steps = run.trained.critic_steps
                runs.append([*means, steps, run.cpu_seconds, run.worst_mode()])
            floor, *ours, steps, seconds, _ = np.mean(runs, 0)
            ratios, mode = np.divide(ours, floor), _percent(np.max(runs, 0)[-1])
            table.row(name, form.structure, dim, floor, *ratios, mode, round(steps), seconds)


def rate(options: argparse.Namespace) -> None:
    """How the adversarial generator's distance on `banana` falls with the rows that it is given.

    At any size that exact transport can solve, two samples of the truth are further apart than a
    good generator is from it. So that floor is also taken out, in quadrature, and the distance is
    also measured along random directions, where samples can be large enough to leave little floor.
    """
    sizes, form = options.sizes, Form(training="adversarial")
    headings = *(f"{n_rows:,} rows" for n_rows in sizes), "Floor", "Slope"
    table = MarkdownTable("D", "Distance", *headings)
    for dim in options.dims:
        runs = []
        for seed in range(options.seeds):
            source = Generator("banana", dim, seed)
            samplers = [fit(source, n_rows, form, options).served for n_rows in sizes]
            samplers.append(_truth(source))
            exact = distances(source, options.exact_rows, 1, *samplers)
            runs.append([exact, _sliced_distances(source, options.sliced_rows, samplers)])
        exact, sliced = np.swapaxes(runs, 0, 1)
        above = np.sqrt(np.maximum(exact**2 - exact[:, -1:] ** 2, 0))
        for label, values in ("Exact", exact), ("Exact, less floor", above), ("Sliced", sliced):
            table.row(dim, label, *values.mean(0), _slope(sizes, values[:, :-1]))


def _truth(source: Generator) -> Sampler:
    return lambda n_rows, seed: source.draw(n_rows, 10**6 + seed).frame


def _sliced_distances(source: Generator, size: int, samplers: list[Sampler]) -> Floats:
    """Return the mean Wasserstein-1 along normal directions, whose scale does not depend on D."""
    directions = np.random.default_rng(0).normal(size=(source.ambient_dim, N_SLICES))

    def slices(rows: pd.DataFrame) -> Floats:
        return np.sort(directions.T @ rows.to_numpy().T)

    fresh = slices(source.fresh(size).frame)
    return np.array([np.abs(slices(sampler(size, 0)) - fresh).mean() for sampler in samplers])


def _slope(sizes: list[int], values: Floats) -> str:
    """Return the slope on log scales, and its standard error. Shapes: `values` (seeds, sizes)."""
    if not values.all():
        return "a fit is at the floor"
    line = stats.linregress(np.log(np.tile(sizes, len(values))), np.log(values).ravel())
    return f"{line.slope:.3f} ± {line.stderr:.3f}"


def _percent(share: float) -> str:
    return "" if np.isnan(share) else f"{share:.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", default=["ring", "banana"])
    parser.add_argument("--dims", nargs="+", type=int, default=[100, 1000])
    parser.add_argument("--rows", type=int, default=4000)
    parser.add_argument("--draws", type=int, default=20, help="fresh samples in `known`")
    parser.add_argument("--adversarial-draws", type=int, default=4)
    parser.add_argument("--sizes", nargs="+", type=int, default=[250, 500, 1000, 2000, 4000])
    parser.add_argument("--exact-rows", type=int, default=4000, help="a sample's size in `rate`")
    parser.add_argument("--sliced-rows", type=int, default=40_000, help="likewise")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--effort", default="standard")
    warm_up("cpu")
    run_studies(parser, known, adversarial, rate)


if __name__ == "__main__":
    main()
