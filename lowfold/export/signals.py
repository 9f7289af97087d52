"""The filling of a signal's empty cells."""

import numpy as np

from lowfold.graph.value import Value, joined
from lowfold.preprocessing.numbers import Scaler
from lowfold.preprocessing.signals import Signal


def fill_signal(signal: Signal, scaler: Scaler, scaled: Value, known: Value) -> tuple[Value, Value]:
    """Return the scaled number columns and which are known, as `Signal.fill` leaves them."""
    if not (signal.interpolated or signal.padded):
        return scaled, known
    columns, n_numbers = signal.columns.numpy(), len(scaler.centre)
    centre, scale = scaler.centre[signal.columns], scaler.scale[signal.columns]
    length = columns.shape[1]
    cells, present = scaled.take(columns) * scale + centre, known.take(columns)
    positions = scaled.graph.value(np.arange(length, dtype=np.float64))
    before, after = present.choose(positions, -1.0), present.choose(positions, float(length))
    for reach in 2 ** np.arange(length.bit_length()):  # ONNX has no running maximum.
        before = before.op("Max", before.take((np.arange(length) - reach).clip(min=0), axis=2))
        after = after.op("Min", after.take((np.arange(length) + reach).clip(max=length - 1), 2))
    left, right = (
        cells.op("GatherElements", at.clamp(0.0, length - 1.0).cast(np.int64), axis=2)
        for at in (before, after)
    )
    has_left, has_right = before >= 0.0, after < float(length)
    bridged = left + (right - left) * (positions - before) / (after - before).op("Max", 1.0)
    filled = has_left.choose(has_right.choose(bridged, left), right)
    if signal.interpolated:
        present = has_left & has_right | present
    if signal.padded:
        present = has_left.op("Xor", has_right) | present
    sources = np.arange(n_numbers)
    sources[columns.ravel()] = n_numbers + np.arange(columns.size)
    return (
        joined([scaled, ((filled - centre) / scale).op("Flatten")]).take(sources),
        joined([known, present.op("Flatten")]).take(sources),
    )
