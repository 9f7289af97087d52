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
from lowfold.policy.effects import EffectBands
from lowfold.policy.model import PolicyModel
from lowfold.policy.nuisances.propensities import Logging
from lowfold.preprocessing import encoder
from lowfold.supervised.calibration.error_curves import interpolate_onnx


def write_policy(graph: Graph, model: PolicyModel) -> None:
    cells, rule = read_cells(graph, model.encoder), model.rule
    rows, labels = cells.matrix, rule.actions.labels
    scores = through(rule.rewards, rows) @ every_mask(rule.actions).T
    logits = (scores * (rule.sign * rule.reward.scale) - rule.costs) / float(rule.temperature)
    if rule.correction:
        logits = logits + rule.correction.network.onnx(rule.correction.transform.onnx(rows))
    if rule.dither:
        logits = logits + _draws(cells.hashes(), len(labels)) * rule.dither
    supported = through(rule.logging, rows)
    allowed = (supported | np.bool_(rule.extrapolates)) & rule.open
    allowed = allowed | (~allowed.any() & rule.open)
    logits = allowed.choose(logits + rule.offsets, -math.inf)
    chosen, probabilities = logits.op("ArgMax", axis=1), logits.op("Softmax", axis=1)
    add_choice("action", "The action that the rule gives.", labels, chosen, probabilities)
    about = "Before costs, with a column for each of the metadata's `labels`."
    rewards = decoded(rule.reward, scores)
    graph.output("expected_rewards", rewards, np.float64, len(labels), about)
    about = "Whether the log does not support `action` on the row."
    graph.output("extrapolated", ~supported.op("GatherElements", chosen, axis=1), bool, None, about)
    if model.effects:
        others = [labels[action] for action in model.effects.others]
        graph.describe(baseline=labels[model.effects.baseline], effects=others)
        _add_effects(model.effects, rewards - rule.sign * rule.costs, supported)
    add_placement(model.support, rows, cells.cell_distance())


def _add_effects(bands: EffectBands, values: Value, supported: Value) -> None:
    others, baseline = bands.others, [bands.baseline]
    estimates = values.take(others) - values.take(baseline)
    known = supported.take(others) & supported.take(baseline) & bands.measured
    about = "Against the metadata's `baseline`, after costs: a column for each of its `effects`."
    values.graph.output("effects", estimates, np.float64, len(others), about)
    for name, offsets, limit in (("lower", bands.lower, "Min"), ("upper", bands.upper, "Max")):
        ends = estimates + interpolate_onnx(estimates, bands.knots, offsets).op(limit, 0.0)
        about = f"The {name} end of each effect's interval, or NaN where the log cannot give one."
        ends = known.choose(ends, math.nan)
        values.graph.output(f"effects_{name}", ends, np.float64, len(others), about)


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
    if logging.exclusions:
        propensities = propensities * logging.exclusions.onnx(rows).cast(np.float64)
    usable = propensities * logging.usable.double()
    return ((usable >= logging.floors) | (usable >= usable.op("ReduceMax", [1]))) & logging.usable
