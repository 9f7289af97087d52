"""The outputs of regression and classification."""

from collections.abc import Sequence

import numpy as np
import torch

from lowfold.export.encoding import read_cells
from lowfold.export.support import add_placement
from lowfold.graph.builder import Graph
from lowfold.graph.numerics import interpolate
from lowfold.graph.value import Value, through
from lowfold.preprocessing.targets import ClassTarget, Label, NumberTargets
from lowfold.supervised.conformal import FACTORS, Bands
from lowfold.supervised.model import SupervisedModel


def write_supervised(graph: Graph, model: SupervisedModel) -> None:
    rows, target = read_cells(graph, model.encoder).matrix, model.target
    scores = through(model.blend, rows)
    graph.describe(targets=target.names)
    if isinstance(target, ClassTarget):
        add_choice("label", "The likeliest class.", target.labels, scores)
    else:
        width, about = len(target.names), "A column for each name in the metadata's `targets`."
        graph.output("value", decoded(target, scores), np.float64, width, about)
        if model.bands:
            graph.describe(confidence=model.confidence)
            half = _half_widths(model.bands, rows, scores)
            limits = ((end - target.centre) / target.scale for end in (target.low, target.high))
            middle = scores.clamp(*limits)
            for name, end in (("lower", middle - half), ("upper", middle + half)):
                about = f"The {name} end of each value's interval, at the metadata's `confidence`."
                graph.output(name, decoded(target, end), np.float64, width, about)
    add_placement(model.support, rows)


def add_choice(name: str, about: str, labels: Sequence[Label], logits: Value) -> None:
    """Output the label with the largest logit, in its own type, and every label's probability."""
    graph, table = logits.graph, np.array(labels)
    graph.describe(labels=labels)
    dtype = object if table.dtype.kind == "U" else table.dtype
    graph.output(name, logits.op("ArgMax", axis=1).look_up(table), dtype, None, about)
    about = "A column for each of the metadata's `labels`."
    graph.output("probabilities", logits.op("Softmax", axis=1), np.float64, len(labels), about)


def decoded(target: NumberTargets, scores: Value) -> Value:
    return (scores * target.scale + target.centre).clamp(target.low, target.high)


def _half_widths(bands: Bands, rows: Value, scores: Value) -> Value:
    factors = through(bands.by_row, through(bands.view, rows)).clamp(*FACTORS)
    by_output = torch.stack([bands.knots.T, bands.widths.T], dim=1)
    return factors * interpolate(scores, list(by_output.numpy()))
