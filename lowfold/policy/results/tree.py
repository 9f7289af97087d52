"""A shallow tree that describes a policy in the user's own columns."""

from dataclasses import dataclass, field

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from lowfold.arrays import Integers, spread_rows
from lowfold.policy.conditions import Condition, readable_cells, readable_inputs, sides
from lowfold.policy.study import Study
from lowfold.spelling import Label

DEPTH = 3
MOST_CELLS = 2_000_000
ALIKE = 0.25
"""Leaves merge if no action's share differs by more. Less shows more of where a limited action
goes, in more rules."""
EXPLAINED = 0.2
"""No rule can speak of a text's words. Beside one, rules that mend less than this share of a single
action's disagreements would name columns that the policy hardly reads."""


@dataclass(frozen=True)
class Given:
    """One action within a leaf."""

    action: Label
    """The action."""
    share: float
    """The share of the leaf's rows that the policy gives it."""


@dataclass(frozen=True)
class Leaf:
    """The rows that meet every condition."""

    conditions: list[Condition]
    """The tests on the way from the root."""
    action: Label
    """What the policy gives them most often. Giving it to them all may break a limit."""
    share: float
    """Their share of the rows."""
    given: list[Given] = field(default_factory=list)
    """Every action that the policy gives them, commonest first."""


@dataclass(frozen=True)
class Tree:
    """A description of the policy. It is not the policy, and none of the figures is its own."""

    leaves: list[Leaf]
    """Every row falls in one."""
    agreement: float
    """How often it gives the policy's action, on rows that it was not drawn from."""


def describe_policy(study: Study, chosen: Integers) -> Tree:
    """Draw the tree from up to half of the rows. Its shares are of all rows, by its own words."""
    log, labels = study.log, study.actions.labels
    inputs = readable_inputs(log.data.encoder)
    some = spread_rows(len(chosen), min(max(MOST_CELLS // (len(inputs) or 1), 600), 10_000)).numpy()
    drawn = np.random.default_rng(0).permutation(some)[::2]

    def shares(rows: Integers) -> np.ndarray:
        return np.bincount(chosen[rows], minlength=len(labels)) / len(rows)

    def parts(node: int, rows: Integers) -> list[tuple[list[Condition], Integers]]:
        if nodes.children_left[node] < 0:
            return [([], rows)]
        empty_left = bool(nodes.missing_go_to_left[node])
        position, threshold = inputs[nodes.feature[node]], nodes.threshold[node]
        low, high, left = sides(log, rows, position, threshold, empty_left)
        if left.all() or not left.any():
            return [([], rows)]
        below = [
            ([low, *path], part) for path, part in parts(nodes.children_left[node], rows[left])
        ]
        below += [
            ([high, *path], part) for path, part in parts(nodes.children_right[node], rows[~left])
        ]
        mixes = np.array([shares(part) for _, part in below])
        alike = np.ptp(mixes.argmax(1)) == 0 and np.ptp(mixes, axis=0).max() <= ALIKE
        return [([], rows)] if alike else below

    def tree_of(paths: list[tuple[list[Condition], Integers]]) -> Tree:
        leaves, agrees = [], np.zeros(len(chosen), dtype=np.bool_)
        for conditions, rows in paths:
            mix = shares(rows)
            order = np.argsort(-mix, kind="stable")
            given = [Given(labels[i], float(mix[i])) for i in order if mix[i]]
            leaves.append(Leaf(conditions, given[0].action, len(rows) / len(chosen), given))
            agrees[rows] = chosen[rows] == mix.argmax()
        return Tree(leaves, float(np.delete(agrees, drawn).mean()))

    every = np.arange(len(chosen))
    root = tree_of([([], every)])
    if not len(inputs):
        return root
    fitted = DecisionTreeClassifier(max_depth=DEPTH, min_samples_leaf=0.02, random_state=0)
    nodes = fitted.fit(readable_cells(log, drawn), chosen[drawn]).tree_
    tree = tree_of(parts(0, every))
    is_idle = tree.agreement - root.agreement < EXPLAINED * (1 - root.agreement)
    return root if log.data.encoder.texts and is_idle else tree
