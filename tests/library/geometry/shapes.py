"""Tables whose geometry is known."""

import numpy as np
import pandas as pd

from lowfold.synthetic.generator import Generator


def table(cells):
    return pd.DataFrame(cells).add_prefix("x")


def curved(problem, n_rows, n_columns=40, seed=0):
    return Generator(problem, n_columns).draw(n_rows, seed).frame.drop(columns="target")


def noisy(frame, share, seed=0):
    """Add noise vectors whose length is this share of the RMS radius."""
    jitter = np.random.default_rng(seed).normal(size=frame.shape)
    return frame + share * frame.var().mean() ** 0.5 * jitter


def turned(columns, n_columns=20):
    """Embed isometrically."""
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(n_columns, len(columns))))[0]
    return table((turn @ np.array(columns)).T)


def sphere(n_rows, dim, radius=1.0, seed=0):
    normal = np.random.default_rng(seed).normal(size=(dim + 1, n_rows))
    return radius * normal / np.linalg.norm(normal, axis=0)


def torus(n_rows, major, minor):
    s, t = np.random.default_rng(0).uniform(0, 2 * np.pi, (2, n_rows))
    ring = major + minor * np.cos(t)
    return [ring * np.cos(s), ring * np.sin(s), minor * np.sin(t)]


def awkward():
    """Return tables at the edge of what a fit accepts."""
    random = np.random.default_rng(0)
    return {
        "ten rows": table(random.normal(size=(10, 30))),
        "one column": table(random.normal(size=(200, 1))),
        "a constant column": table(random.normal(size=(200, 2))).assign(same=1.0),
        "only categories": pd.DataFrame({k: random.choice(list("abc"), 300) for k in "pqr"}),
        "two different rows": table([[0.0, 1.0], [1.0, 0.0]] * 20),
        "one repeated row": table(np.ones((30, 2))),
    }
