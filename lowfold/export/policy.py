"""The outputs of a policy."""

import math

import numpy as np

from lowfold.export.encoding import read_cells
from lowfold.export.hashing import scramble
from lowfold.export.supervised import add_choice, decoded
from lowfold.export.support import add_placement
from lowfold.graph.builder import Graph
from lowfold.graph.value import Value, through
from lowfold.policy.actions import every_mask
from lowfold.policy.model import PolicyModel
from lowfold.policy.propensities import Logging
from lowfold.preprocessing import encoder


def write_policy(graph: Graph, model: PolicyModel) -> None:
    cells, rule = read_cells(graph, model.encoder), model.rule
    rows, labels = cells.matrix, rule.actions.labels
    scores = through(rule.rewards, rows) @ every_mask(rule.actions).T
    logits = (scores * (rule.sign * rule.reward.scale) - rule.costs) / float(rule.temperature)
    if rule.correction:
        logits = logits + rule.correction.network.onnx(rule.correction.transform.onnx(rows))
    if rule.dither:
        logits = logits + _draws(cells.hashes(), len(labels)) * rule.dither
    logits = through(rule.logging, rows).choose(logits + rule.offsets, -math.inf)
    chosen, probabilities = logits.op("ArgMax", axis=1), logits.op("Softmax", axis=1)
    add_choice("action", "The action that the rule gives.", labels, chosen, probabilities)
    about = "Before costs, with a column for each of the metadata's `labels`."
    graph.output("expected_rewards", decoded(rule.reward, scores), np.float64, len(labels), about)
    add_placement(model.support, rows, cells.unknown())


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
