"""The atlas alone: its true error and its time against the number of rows."""

import argparse
import time

import numpy as np
import torch

from benchmarks.protocol import geometric_mean
from benchmarks.tables import MarkdownTable
from lowfold.arrays import in_batches
from lowfold.control import Control
from lowfold.learners.atlas.learner import AtlasLearner
from lowfold.learners.options import Options, Setting
from lowfold.learners.sizing import Scaling
from lowfold.losses.squared import SquaredError
from lowfold.selection.search import pose
from lowfold.supervised.dataset import Roles
from lowfold.supervised.preparation import prepare
from lowfold.synthetic.generator import Generator

FRESH_ROWS = 5000


@torch.no_grad()
def measure(generator: Generator, n_rows: int, seed: int) -> tuple[float, float]:
    """Return the squared error against the noiseless target, and the CPU seconds of the search."""
    control = Control(seed=seed)
    data = prepare(
        generator.draw(n_rows, seed).frame, Roles(generator.features, ("target",)), SquaredError()
    )
    sample = data.sample(np.arange(n_rows), control)
    scaling = Scaling(n_rows, generator.definition.intrinsic_dim, smoothness=2)
    problem = pose(
        Setting(data.encoder, data.target, data.loss, Options(), scaling), sample, control
    )
    began = time.process_time()
    [atlas] = AtlasLearner().tune(problem, control)
    seconds = time.process_time() - began
    fresh = generator.fresh(FRESH_ROWS)
    scores = in_batches(atlas.predictor, atlas.transform(data.encoder.encode(fresh.frame).matrix))
    misses = data.target.decode(scores).numpy()[:, 0] - generator.truth(fresh.latent)
    return float(np.mean(misses**2)), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problem", default="torus")
    parser.add_argument("--rows", type=int, nargs="+", default=[500 * 2**i for i in range(7)])
    parser.add_argument("--ambient-dim", type=int, default=256)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    table, figures = MarkdownTable("Rows", "Squared error", "CPU seconds"), []
    for n_rows in options.rows:
        runs = [
            measure(Generator(options.problem, options.ambient_dim, seed), n_rows, seed)
            for seed in range(options.seeds)
        ]
        figures.append([geometric_mean(column) for column in zip(*runs, strict=True)])
        table.row(n_rows, *figures[-1])
    if len(figures) > 1:
        table.row("Exponent", *np.polyfit(np.log(options.rows), np.log(figures), 1)[0].tolist())


if __name__ == "__main__":
    main()
