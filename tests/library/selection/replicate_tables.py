"""Tables with replicates, each with its true groups, and tables that only look so."""

import numpy as np
import pandas as pd


def scans(samples=80, each=(3, 3), factors=10, columns=40, noise=0.01, baseline=0.0, seed=0):
    """Return shuffled spectra with a target of noise for each sample."""
    random = np.random.default_rng(seed)
    groups = random.permutation(
        np.arange(samples).repeat(random.integers(*each, samples, "i", True))
    )
    values = random.normal(size=(samples, factors))
    if columns > factors:
        values = values @ random.normal(size=(factors, columns)) / factors**0.5
    cells = values[groups] + noise * random.normal(size=(len(groups), columns))
    cells += baseline * random.normal(size=(len(groups), 1))
    return pd.DataFrame(cells).add_prefix("x").assign(y=random.normal(size=samples)[groups]), groups


def visits(patients=100, each=(3, 8)):
    """Return fixed attributes, and vital signs and an outcome that vary around a personal level."""
    random = np.random.default_rng(1)
    groups = random.permutation(np.arange(patients).repeat(random.integers(*each, patients)))
    table = pd.DataFrame(
        {
            "age": random.integers(20, 90, patients)[groups],
            "sex": random.choice(["f", "m"], patients)[groups],
            "height": random.normal(170, 10, patients).round(1)[groups],
            "bmi": random.normal(25, 4, patients).round(1)[groups],
        }
    )
    for name in ("pulse", "pressure", "y"):
        table[name] = random.normal(size=patients)[groups] + random.normal(0, 0.6, len(groups))
    return table, groups


def levels_with_an_effect(values, rows, attributes=0, name="kind"):
    random = np.random.default_rng(2)
    level = random.integers(len(values), size=rows)
    table = pd.DataFrame(random.normal(size=(rows, 2)), columns=["a", "b"])
    table[name] = values[level]
    for number in range(attributes):
        table[f"fixed{number}"] = random.normal(size=len(values))[level]
    effects = 2 * random.normal(size=len(values))
    return table.assign(y=effects[level] + table.a + random.normal(0, 0.3, rows))


def tight_classes(classes=30, each=8):
    random = np.random.default_rng(3)
    labels = np.arange(classes).repeat(each)
    cells = random.normal(size=(classes, 8))[labels] + random.normal(0, 0.03, (len(labels), 8))
    return pd.DataFrame(cells).add_prefix("x").assign(y=labels.astype(str))


def design(jitter):
    """The last factor does nothing, so its three rows share their target."""
    axes = np.meshgrid(*(np.arange(levels) ** 1.5 for levels in (6, 5, 4, 3)))
    points = np.stack(axes, -1).reshape(-1, 4)
    cells = points + np.random.default_rng(4).normal(0, jitter, points.shape)
    return pd.DataFrame(cells).add_prefix("x").assign(y=np.sin(points[:, :3]).sum(1))


def manifold(dim):
    random = np.random.default_rng(5)
    latent = random.random((600, dim))
    cells = np.sin(4 * latent @ random.normal(size=(dim, 30)) + random.random(30))
    return pd.DataFrame(cells).add_prefix("x").assign(y=np.sin(6 * latent).sum(1).round(2))


def grades(columns, levels, numbers=0):
    random = np.random.default_rng(6)
    table = pd.DataFrame(random.integers(levels, size=(1000, columns))).add_prefix("grade")
    y = table @ random.normal(size=columns) + table.grade0 * table.grade1
    for number in range(numbers):
        table[f"x{number}"] = random.normal(size=1000)
    return table.assign(y=y)


def functions_of_age():
    random = np.random.default_rng(7)
    age = random.integers(18, 80, 400)
    table = pd.DataFrame({"age": age, "squared": age**2, "rate": random.normal(size=80)[age]})
    return table.assign(b=random.normal(size=400), y=np.sin(age / 5) + random.normal(0, 0.1, 400))
