"""ConvResNets: error in value and gradient as blocks are added, and excess risk by the rows."""

import argparse

import numpy as np
import torch

from benchmarks.direct import fit_directly, log_slope
from benchmarks.tables import MarkdownTable
from lowfold.arrays import Floats
from lowfold.control import Control
from lowfold.learners.convresnet import MOST_POSITIONS, new_convresnet
from lowfold.learners.neural import NetworkConfiguration
from lowfold.learners.options import Options, Setting
from lowfold.learners.sizing import NetworkSize, Scaling
from lowfold.losses.squared import SquaredError
from lowfold.representations.features import Features
from lowfold.representations.pca import PrincipalAxes
from lowfold.supervised.dataset import Roles
from lowfold.supervised.preparation import prepare
from lowfold.synthetic.generator import Generator

NUDGE = 0.01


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=8000)
    parser.add_argument("--blocks", nargs="+", type=int, default=[1, 2, 4])
    parser.add_argument("--sizes", nargs="+", type=int, default=[500, 2000, 8000])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--effort", default="standard")
    options = parser.parse_args()
    controls = [Control(seed=seed, effort=options.effort) for seed in range(options.seeds)]

    table = MarkdownTable("Blocks", "`besov` value", "`torus` value", "`torus` slope")
    for n_blocks in options.blocks:
        besov, torus = (
            np.mean(
                [errors(Generator(name, noise=0), options.rows, n_blocks, c) for c in controls], 0
            )
            for name in ("besov", "torus")
        )
        table.row(n_blocks, besov[0], *torus)

    table, generator, risks = (
        MarkdownTable("Rows", "Excess logistic risk"),
        Generator("two_class"),
        [],
    )
    for n_rows in options.sizes:
        tables = [generator.draw(n_rows, control.seed).frame for control in controls]
        fits = [
            fit_directly(frame, "classification", control, network="convresnet")
            for frame, control in zip(tables, controls, strict=True)
        ]
        risks.append(float(np.mean([fit.true_error(generator) for fit in fits])))
        table.row(n_rows, risks[-1])
    table.row("Slope", log_slope(options.sizes, risks))
    table.row("Theorem 4.2's", -Scaling(1, 2, 2).classification_rate)


if __name__ == "__main__":
    main()
