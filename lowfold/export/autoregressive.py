"""An autoregressive generator, as a graph from uniform draws to cells."""

import math
from collections.abc import Sequence

import numpy as np

from lowfold.distribution.autoregressive.conditional import (
    FIRST_ATOM,
    LEAST_DRAW,
    LOG_SCALES,
    MOST_RESIDUAL,
    TIE,
    Conditional,
    ContinuousPart,
)
from lowfold.distribution.autoregressive.generator import (
    DRAWS_A_VARIABLE,
    AutoregressiveGenerator,
    Output,
)
from lowfold.distribution.autoregressive.rounding import Grid
from lowfold.distribution.autoregressive.screen import EMPTY, TreeScreen
from lowfold.graph.draws import Draws, generated
from lowfold.graph.numerics import interpolate, step
from lowfold.graph.value import Value, joined, through


@generated.register
def _generator(generator: AutoregressiveGenerator, draws: Draws) -> tuple[Value, Value | None]:
    features: list[Value] = []
    variables: list[Value] = []
    for conditional in generator.conditionals:
        uniform = draws.uniform(DRAWS_A_VARIABLE)
        inputs = uniform.for_each_row(np.zeros((1, 1)))
        if features:
            features = [earlier := joined(features)]
            inputs = joined(
                [earlier.take(conditional.inputs), earlier @ conditional.summary[:, None]]
            )
        cells, own = _variable(conditional, inputs, variables, uniform)
        variables.append(cells)
        features += own
    cells = joined([_output(output, variables) for output in generator.outputs])
    if not generator.screen:
        return cells, None
    return cells, draws.uniform(1) < _scores(generator.screen, cells).op("Exp")


def _variable(
    conditional: Conditional, inputs: Value, earlier: Sequence[Value], uniform: Value
) -> tuple[Value, list[Value]]:
    """Return its cells and their features."""
    outputs, n_states = through(conditional.network, inputs), conditional.n_states
    states = _picked(outputs.span(0, n_states), uniform.span(0, 1))
    atoms, features = conditional.atoms.numpy(), []
    cells = states.look_up(np.r_[[math.nan] * FIRST_ATOM, atoms])
    if part := conditional.continuous:
        location = inputs @ part.slopes[:, None] + part.intercept
        values = _values(part, _latent(part, outputs, n_states, location, uniform), uniform)
        if part.tie is not None:
            values = (
                _inside(earlier[part.tie], part)
                .op("And", states.op("Equal", TIE))
                .choose(earlier[part.tie], values)
            )
        cells = (states < FIRST_ATOM).choose(
            _nearest(part.grid, values) if part.grid else values, cells
        )
        features.append(_features(part, cells, location))
    if len(flagged := atoms[: conditional.n_flags]):
        flags = cells.op("Equal", flagged) | (cells.op("IsNaN") & np.isnan(flagged))
        features.insert(0, flags.cast(np.float64))
    return cells, features


def _picked(logits: Value, draws: Value) -> Value:
    below = logits.op("Softmax", axis=1).op("CumSum", 1)
    passed = below.span(0, -1).op("LessOrEqual", draws * below.take([-1]))
    return passed.cast(np.int64).sum(1)


def _latent(
    part: ContinuousPart, outputs: Value, first: int, location: Value, uniform: Value
) -> Value:
    count = part.n_components
    which = _picked(outputs.span(first, first + count), uniform.span(1, 2))
    mean, log_scale = (
        outputs.op("GatherElements", which + (first + i * count), axis=1) for i in (1, 2)
    )
    share = uniform.span(2, 3).clamp(LEAST_DRAW, 1 - LEAST_DRAW)
    noise = mean + log_scale.clamp(*LOG_SCALES).op("Exp") * (share / (1.0 - share)).op("Log")
    return location + noise * part.spread


def _values(part: ContinuousPart, latent: Value, uniform: Value) -> Value:
    if part.snaps:
        return step(latent, [part.knots.numpy()])
    result = cells = interpolate(latent, [part.knots.numpy()])
    for grid in part.heaps:
        nearest = _nearest(grid, cells)
        fits = ~(uniform.span(3, 4) > grid.share) & _inside(nearest, part)
        result = fits.choose(nearest, result)
    return result


def _inside(cells: Value, part: ContinuousPart) -> Value:
    least, most = part.limits
    return (cells >= least) & cells.op("LessOrEqual", most)


def _nearest(grid: Grid, cells: Value) -> Value:
    multiple, divisor, offset = map(float, (grid.multiple, grid.divisor, grid.offset))
    counts = ((cells * divisor - offset) / multiple).op("Round")
    cells = (counts * multiple + offset) / divisor
    return cells.cast(np.float32).cast(np.float64) if grid.is_single else cells


def _features(part: ContinuousPart, cells: Value, location: Value) -> Value:
    curves, is_empty = part.curves.numpy(), cells.op("IsNaN")
    knots = np.stack([curves[0], np.arange(curves.shape[1])])
    place = interpolate(is_empty.choose(0.0, cells), [knots])
    below = place.op("Floor")
    at = below.cast(np.int64).op("Squeeze", [1])
    rises = np.diff(curves[1:], append=curves[1:, -1:])
    heights = at.look_up(curves[1:].T) + at.look_up(rises.T) * (place - below)
    residual = ((heights.span(0, 1) - location) / part.spread).clamp(-MOST_RESIDUAL, MOST_RESIDUAL)
    return is_empty.choose(0.0, joined([heights, residual]))


def _output(output: Output, variables: Sequence[Value]) -> Value:
    if not output.limits:
        return variables[output.variables[0]]
    cells = (joined([variables[i] for i in output.variables]) * np.array(output.units)).sum(1)
    first, last = output.limits
    turns = (cells < first).cast(np.float64) - (cells > last).cast(np.float64)
    moved = (cells + turns * output.units[0]).clamp(first, last)
    return cells.op("IsNaN").choose(math.nan, moved)


def _scores(screen: TreeScreen, cells: Value) -> Value:
    n_trees, size = screen.leaves.shape
    cells, roots = cells.op("IsNaN").choose(EMPTY, cells), np.arange(n_trees)[None] * size
    nodes = cells.for_each_row(np.ones((1, n_trees), np.int64))
    for _ in range(screen.depth):
        at = nodes + roots
        read = cells.op("GatherElements", at.look_up(screen.columns.flatten()), axis=1)
        nodes = nodes * 2 + (read > at.look_up(screen.thresholds.flatten())).cast(np.int64)
    return (nodes + (roots - size)).look_up(screen.leaves.flatten()).sum(1)
