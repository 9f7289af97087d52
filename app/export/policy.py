"""The outputs of a policy."""

import math

import numpy as np

from app.estimators.encoding import encoder
from app.estimators.policy.actions import every_mix
from app.estimators.policy.model import PolicyModel
from app.estimators.policy.propensities import Logging
from app.export.encoding import read_cells
from app.export.graph import Graph, Value, through
from app.export.hashing import scramble
from app.export.supervised import add_choice, decoded
from app.export.support import add_placement


def write_policy(graph: Graph, model: PolicyModel) -> None:
    cells, rule = read_cells(graph, model.encoder), model.rule
    rows, labels = cells.matrix, rule.actions.labels
    scores = through(rule.rewards, rows) @ every_mix(rule.actions).T
    logits = (scores * (rule.sign * rule.reward.scale) - rule.costs) / float(rule.temperature)
    if rule.correction:
        logits = logits + through(rule.correction.network, through(rule.correction.view, rows))
    if rule.dither:
        logits = logits + _draws(cells.hashes(), len(labels)) * rule.dither
    logits = through(rule.logging, rows).choose(logits + rule.offsets, -math.inf)
    add_choice("action", "The action that the rule gives.", labels, logits)
    about = "Before costs, with a column for each of the metadata's `labels`."
    graph.output("expected_rewards", decoded(rule.reward, scores), np.float64, len(labels), about)
    add_placement(model.support, rows)


def _draws(hashes: Value, n_actions: int) -> Value:
    """Return a number from -1 to 1 for each row and action, which splits ties under a cap."""
    keys = encoder.hash_rows(np.arange(n_actions, dtype=np.float64)[:, None]).view(np.uint64)
    draws = scramble(hashes) + keys
    mixed = draws * draws.op("BitwiseOr", np.uint64(1))
    return mixed.cast(np.int64).cast(np.float64) / 2.0**63


@through.register
def _logging(logging: Logging, rows: Value) -> Value:
    propensities = rows.for_each_row(logging.least)
    if logging.blend:
        propensities = through(logging.blend, rows).op("Softmax", axis=1).op("Max", logging.least)
    usable = propensities * logging.usable.double()
    return ((usable >= logging.floors) | (usable >= usable.op("ReduceMax", [1]))) & logging.usable
