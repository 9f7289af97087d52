"""A shallow tree that describes a policy in the user's own columns."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from lowfold.arrays import Integers, spread_rows
from lowfold.policy.study import Study
from lowfold.preprocessing.encoder import Encoder
from lowfold.spelling import Label

DEPTH = 3
MOST_CELLS = 2_000_000


@dataclass(frozen=True)
class Condition:
    """One test of a column."""

    column: str
    """The column."""
    operator: Literal["<=", ">", "==", "!="]
    """How it is compared."""
    value: float | str | None
    """A number, a date or a category. Null stands for an empty cell."""


@dataclass(frozen=True)
class Leaf:
    """The rows that meet every condition."""

    conditions: list[Condition]
    """The tests on the way from the root."""
    action: Label
    """What the policy mostly gives them."""
    share: float
    """Their share of the rows."""


@dataclass(frozen=True)
class Tree:
    """A description of the policy. It is not the policy, and none of the figures is its own."""

    leaves: list[Leaf]
    """Every row falls in one."""
    agreement: float
    """How often it gives the policy's action, on rows that it was not drawn from."""


def describe_policy(study: Study, chosen: Integers) -> Tree:
    """Draw the tree from half of the rows, and test it on the rest."""
    encoder = study.log.data.encoder
    n_numbers = len(encoder.numbers)
    first_flag = n_numbers + 2 * len(encoder.cycles)
    inputs = np.r_[:n_numbers, first_flag : len(encoder.sources)]
    some = spread_rows(len(chosen), min(max(MOST_CELLS // len(inputs), 600), 10_000)).numpy()
    some = np.random.default_rng(0).permutation(some)
    cells, chosen = study.log.data.rows[some].numpy()[:, inputs], chosen[some]
    fitted = DecisionTreeClassifier(max_depth=DEPTH, min_samples_leaf=0.02, random_state=0)
    nodes = fitted.fit(cells[::2], chosen[::2]).tree_

    def leaves(node: int, conditions: list[Condition]) -> list[Leaf]:
        below: list[Leaf] = []
        if nodes.children_left[node] >= 0:
            left, right = _sides(encoder, inputs[nodes.feature[node]], nodes.threshold[node])
            below = leaves(nodes.children_left[node], [*conditions, left])
            below += leaves(nodes.children_right[node], [*conditions, right])
        if len({leaf.action for leaf in below}) > 1:
            return below
        action = study.actions.labels[fitted.classes_[nodes.value[node].argmax()]]
        return [
            Leaf(conditions, action, float(nodes.n_node_samples[node] / nodes.n_node_samples[0]))
        ]

    return Tree(leaves(0, []), float(fitted.score(cells[1::2], chosen[1::2])))


def _sides(encoder: Encoder, position: int, threshold: float) -> tuple[Condition, Condition]:
    name = encoder.columns[encoder.sources[position]]
    value: float | str | None = None
    if position < len(encoder.numbers):
        scale = float(encoder.scaler.scale[position])
        digits = 3 - int(np.floor(np.log10(scale)))
        value = round(float(threshold) * scale + float(encoder.scaler.centre[position]), digits)
        if name in encoder.dates:
            value = pd.Timestamp(round(value * 86400), unit="s").isoformat()
        elif name in encoder.clocks:
            value = pd.Timestamp(round(value * 3600), unit="s").time().isoformat()
        return Condition(name, "<=", value), Condition(name, ">", value)
    for category in encoder.categories:
        level = position - encoder.sources.index(encoder.sources[position])
        if category.name == name and level < category.n_common:
            value = category.levels[level]
    return Condition(name, "!=", value), Condition(name, "==", value)
