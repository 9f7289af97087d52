"""The outputs of regression and classification."""

from collections.abc import Sequence

import numpy as np
import torch

from lowfold.export.encoding import read_cells
from lowfold.export.support import add_placement
from lowfold.graph.builder import Graph
from lowfold.graph.numerics import interpolate
from lowfold.graph.value import Value
from lowfold.preprocessing.targets import ClassTarget, NumberTargets
from lowfold.spelling import Label
from lowfold.supervised.conformal import FACTORS, Bands
from lowfold.supervised.model import SupervisedModel


def write_supervised(graph: Graph, model: SupervisedModel) -> None:
    rows, target = read_cells(graph, model.encoder).matrix, model.target
    scores = model.blend.onnx(rows)
    means = model.loss.onnx(scores)
    graph.describe(targets=target.names)
    if isinstance(target, ClassTarget):
        add_choice("label", "The likeliest class.", target.labels, means, means)
    else:
        width, about = len(target.names), "A column for each name in the metadata's `targets`."
        graph.output("value", decoded(target, means), np.float64, width, about)
        if model.bands:
            graph.describe(confidence=model.confidence)
            half = _half_widths(model.bands, rows, means)
            limits = ((end - target.centre) / target.scale for end in (target.low, target.high))
            middle = means.clamp(*limits)
            for name, end in (("lower", middle - half), ("upper", middle + half)):
                about = f"The {name} end of each value's interval, at the metadata's `confidence`."
                graph.output(name, decoded(target, end), np.float64, width, about)
    add_placement(model.support, rows)


def add_choice(
    name: str, about: str, labels: Sequence[Label], merits: Value, probabilities: Value
) -> None:
    """Output the label with the greatest merit, in its own type, and every label's probability."""
    graph, table = merits.graph, np.array(labels)
    graph.describe(labels=labels)
    dtype = object if table.dtype.kind == "U" else table.dtype
    graph.output(name, merits.op("ArgMax", axis=1).look_up(table), dtype, None, about)
    about = "A column for each of the metadata's `labels`."
    graph.output("probabilities", probabilities, np.float64, len(labels), about)


def decoded(target: NumberTargets, means: Value) -> Value:
    return (means * target.scale + target.centre).clamp(target.low, target.high)


def _half_widths(bands: Bands, rows: Value, means: Value) -> Value:
    factors = bands.by_row.onnx(bands.transform.onnx(rows)).clamp(*FACTORS)
    by_output = torch.stack([bands.knots.T, bands.widths.T], dim=1)
    return factors * interpolate(means, list(by_output.numpy()))
