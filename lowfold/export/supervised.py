"""The outputs of regression and classification."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lowfold.export.encoding import Cells, read_cells
from lowfold.export.support import add_placement
from lowfold.graph.builder import Graph
from lowfold.graph.value import Value, joined
from lowfold.preprocessing.targets import ClassTarget, NumberTargets
from lowfold.spelling import Label
from lowfold.supervised.head import Head, end_levels
from lowfold.supervised.model import SupervisedModel


@dataclass(frozen=True)
class _Inputs:
    rows: Value
    unknown: Value
    exposure: Value | None
    times: Mapping[str, Value]

    def held(self, heads: Sequence[Head]) -> Value:
        rows = self.rows
        for forecast in filter(None, (head.forecast for head in heads)):
            rows = forecast.onnx_held_rows(rows, self.times[forecast.column])
        return rows


def write_supervised(graph: Graph, model: SupervisedModel) -> None:
    cells = read_cells(graph, model.encoder)
    inputs = _read_inputs(graph, model, cells)
    graph.describe(targets=model.target_names)
    if isinstance(model.target, ClassTarget):
        probabilities, decision = _rates(model, inputs), model.decision
        chosen = decision.onnx(probabilities) if decision else probabilities.op("ArgMax", axis=1)
        about = "The likeliest class."
        if decision:
            graph.describe(positive=model.target.labels[decision.positive])
        if decision and decision.threshold is not None:
            graph.describe(threshold=decision.threshold)
            about = "The metadata's `positive` where its probability is `threshold` or more."
        add_choice("label", about, model.target.labels, chosen, probabilities)
    else:
        _add_numbers(graph, model, inputs)
    add_placement(model.support, inputs.held(model.heads), cells.cell_distance())


def _read_inputs(graph: Graph, model: SupervisedModel, cells: Cells) -> _Inputs:
    exposure, times = None, {}
    if model.exposure is not None:
        graph.describe(exposure=model.exposure)
        about = "The column that the metadata's `exposure` names: zero or more."
        exposure = graph.input("exposure", np.float64, 1, about)
    for forecast in filter(None, (head.forecast for head in model.heads)):
        assert cells.numbers is not None
        times[forecast.column] = cells.numbers.take([model.encoder.numbers.index(forecast.column)])
    return _Inputs(cells.matrix, cells.unknown, exposure, times)


def _rates(head: Head, inputs: _Inputs) -> Value:
    """Return probabilities, or values in the user's units for an exposure of one."""
    if (forecast := head.forecast) is None:
        scores = head.blend.onnx(inputs.rows)
    else:
        scores = forecast.onnx(head.blend, inputs.rows, inputs.times[forecast.column])
    rates = head.loss.onnx(scores)
    if isinstance(head.target, NumberTargets):
        rates = decoded(head.target, rates)
    return head.marginal.onnx_rates(rates, inputs.unknown) if head.marginal else rates


def _add_numbers(graph: Graph, model: SupervisedModel, inputs: _Inputs) -> None:
    n_targets = len(model.target_names)
    order = np.array(model.target_order or range(n_targets))
    by_head = [_numbers(head, inputs, model.confidence) for head in model.heads]

    def add(name: str, about: str, each: int = 1) -> None:
        columns = (each * order[:, None] + np.arange(each)).ravel().tolist()
        value = joined([outputs[name] for outputs in by_head]).take(columns)
        graph.output(name, value, np.float64, n_targets * each, about)

    add("value", "A column for each name in the metadata's `targets`.")
    if model.has_intervals:
        graph.describe(confidence=model.confidence)
        for name in ("lower", "upper"):
            add(name, f"The {name} end of each value's interval, at the metadata's `confidence`.")
    if model.quantiles:
        graph.describe(quantiles=model.quantiles.levels)
        about = "For each target in turn, a column for each level in the metadata's `quantiles`."
        add("quantiles", about, len(model.quantiles.levels))


def _numbers(head: Head, inputs: _Inputs, confidence: float) -> dict[str, Value]:
    target, exposure = head.target, inputs.exposure
    assert isinstance(target, NumberTargets)

    def widened(ends: Value, levels: Sequence[float]) -> Value:
        if head.marginal:
            ends = head.marginal.onnx_widened(ends, levels, inputs.unknown, exposure)
        if head.forecast is None:
            return ends
        times = inputs.times[head.forecast.column]
        return head.forecast.onnx_widened(ends, levels, times, exposure, target)

    rates = _rates(head, inputs)
    outputs = {"value": rates if exposure is None else rates * exposure}
    given = (inputs.held([head]), outputs["value"], exposure, target)
    if head.quantiles:
        outputs["quantiles"] = head.quantiles.onnx(*given, widened)
    if head.bands:
        ends = zip(head.bands.onnx(*given), end_levels(confidence), strict=True)
        lower, upper = (widened(end, [level]) for end, level in ends)
        if head.marginal:
            lower, upper = lower.op("Min", outputs["value"]), upper.op("Max", outputs["value"])
        if head.quantiles:
            quantiles = outputs["quantiles"]
            lower, upper = head.quantiles.enclosed_onnx(lower, upper, quantiles, confidence)
        outputs |= {"lower": lower, "upper": upper}
    return outputs


def add_choice(
    name: str, about: str, labels: Sequence[Label], chosen: Value, probabilities: Value
) -> None:
    """Output the label at each chosen position, in its own type, and every label's probability."""
    graph, table = chosen.graph, np.array(labels)
    graph.describe(labels=labels)
    dtype = object if table.dtype.kind == "U" else table.dtype
    graph.output(name, chosen.look_up(table), dtype, None, about)
    about = "A column for each of the metadata's `labels`."
    graph.output("probabilities", probabilities, np.float64, len(labels), about)


def decoded(target: NumberTargets, means: Value) -> Value:
    return (means * target.scale + target.centre).clamp(target.low, target.high)
