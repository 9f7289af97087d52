"""Small tables with a known truth, and a quick way to fit them."""

import numpy as np
import pandas as pd
import torch

from lowfold.control import Control
from lowfold.losses.log_loss import LogLoss
from lowfold.losses.squared import SquaredError
from lowfold.selection.space import BUILT_IN
from lowfold.selection.splits import SMALL_TABLE
from lowfold.storage import for_serving
from lowfold.supervised.dataset import Roles
from lowfold.supervised.fit import fit_supervised

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SQUARED, LOG_LOSS = SquaredError(), LogLoss()
ONE_FIT_ROWS = SMALL_TABLE + 1
"""Fewer rows are slower where a network wins, since it is trained again for each tenth tested."""


def wavy(n_rows, seed=0, noise=0.1):
    """Four columns, of which `a` and `b` decide `y`."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.uniform(-1, 1, (n_rows, 4)), columns=list("abcd"))
    return frame.assign(y=np.sin(3 * frame.a) + frame.b**2 + noise * random.normal(size=n_rows))


def reviews(n_rows, seed=0, noise=0.1):
    """`y` adds to `wavy`'s the tone of a sentence: its one adjective's, or the opposite."""
    random, frame = np.random.default_rng([1, seed]), wavy(n_rows, seed, noise)
    tones = {"superb": 1, "lovely": 1, "sturdy": 1, "broken": -1, "flimsy": -1, "awful": -1}
    parts = [
        ["my aunt said", "we all think", "honestly I found", "after a week", "our kids say"],
        [
            f"the {thing}"
            for thing in ["lamp", "chair", "kettle", "sofa", "desk", "mirror", "rug", "shelf"]
        ],
        ["was", "looked", "felt", "seems"],
        list(tones),
        ["on arrival", "for the price", "in the end", "by daylight", "once unpacked", "to me"],
    ]
    drawn = [random.choice(words, n_rows) for words in parts]
    texts = [" ".join(words) for words in zip(*drawn, strict=True)]
    return frame.assign(text=texts, y=frame.y + [tones[word] for word in drawn[3]])


def messages(n_rows, seed=0):
    """Sentences of a large vocabulary, with labels that they say nothing about."""
    random = np.random.default_rng(seed)
    words = ["".join(letters) for letters in random.choice(list("abcdefghiklmnoprstu"), (300, 6))]
    texts = [" ".join(row) for row in random.choice(words, (n_rows, 9))]
    return pd.DataFrame({"text": texts, "y": random.choice(["yes", "no"], n_rows)})


def spectra(n_rows, seed=0):
    """Smooth curves under a random gain and offset; `y` is the height of a faint peak."""
    random, grid = np.random.default_rng(seed), np.linspace(0, 1, 80)
    heights = random.uniform(size=(n_rows, 2))
    peaks = np.exp(-(((grid - np.array([[0.3], [0.7]])) / 0.1) ** 2))
    curves = (2 * grid**2 + 0.2 * heights @ peaks) * random.uniform(0.5, 2, (n_rows, 1))
    curves += random.normal(size=(n_rows, 1)) + 1e-4 * random.normal(size=curves.shape)
    return pd.DataFrame(curves).add_prefix("x").assign(y=heights[:, 0])


def beats(n_rows, seed=0, length=96, starts=(2, 88), n_channels=1):
    """A tooth somewhere on a drifting trace, in the last channel. `y` is its signed height."""
    random = np.random.default_rng([2, seed])
    cells = np.cumsum(random.normal(size=(n_rows, n_channels, length)), axis=2) / 12
    heights = random.uniform(1, 3, n_rows) * random.choice([-1, 1], n_rows)
    for row, start, height in zip(cells, random.integers(*starts, n_rows), heights, strict=True):
        row[-1, start : start + 6] += height * np.linspace(0.2, 1, 6)
    names = [f"{channel}_{i}" for channel in "abc"[:n_channels] for i in range(length)]
    return pd.DataFrame(cells.reshape(n_rows, -1), columns=names).assign(y=heights)


def cut_short(frame, shortest, seed=0):
    """End each of `beats`' traces somewhere after `shortest`, and lose a cell in fifty."""
    random, cells = np.random.default_rng(seed), frame.filter(regex=r"^[abc]_\d+$")
    places = np.array([int(name[2:]) for name in cells])
    ended = places >= random.integers(shortest, places.max() + 2, (len(frame), 1))
    cells = cells.mask(ended | (random.random(cells.shape) < 0.02))
    return pd.concat([cells, frame.drop(columns=cells.columns)], axis=1)


def pictures(n_rows, seed=0, shape=(10, 12)):
    """A soft bar somewhere in a grid, beside another column; `y` is how far the bar leans."""
    random = np.random.default_rng(seed)
    lean, down, across = random.uniform(-1, 1, (3, n_rows, 1, 1))
    rows, columns = np.meshgrid(*(np.linspace(-2, 2, side) for side in shape), indexing="ij")
    along = (rows - down) * np.cos(lean) + (columns - across) * np.sin(lean)
    beside = (columns - across) * np.cos(lean) - (rows - down) * np.sin(lean)
    cells = np.exp(-(along**2) - (beside / 0.4) ** 2).reshape(n_rows, -1)
    frame = pd.DataFrame(cells + 0.01 * random.normal(size=cells.shape)).add_prefix("cell")
    frame.insert(0, "other", random.normal(size=n_rows))
    return frame.assign(y=lean.ravel())


def fit(
    frame,
    targets=("y",),
    *,
    loss=SQUARED,
    options=None,
    control=None,
    space=BUILT_IN,
    goal=None,
    **roles,
):
    taken = {*targets, *(roles.get(role) for role in ("weight", "group", "time"))}
    features = tuple(name for name in frame if name not in taken)
    control = control or Control(DEVICE, effort="fast")
    return fit_supervised(
        frame, Roles(features, targets, **roles), loss, control, options, space, goal
    )


def predict(fitted, frame, **options):
    return for_serving(fitted.model).predict(frame, **options)


def rmse(fitted, frame):
    return float(np.sqrt(np.mean((predict(fitted, frame).values[:, 0] - frame.y) ** 2)))


def codes(notices):
    return {notice.code for notice in notices}
