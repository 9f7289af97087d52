"""The encoder's hash of a row, bit for bit. It splits a policy's ties and withholds real rows."""

import math

import numpy as np

from lowfold.graph.value import Value

_EXPONENTS = np.arange(-1022, 1024)


def hash_rows(values: Value, width: int, start: Value | None = None) -> Value:
    """Shapes: (rows, width) -> (rows, 1), unsigned."""
    keys = np.arange(1, width + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    # A product with ones wraps round as the sum must. `ReduceSum` has no unsigned form.
    total = scramble(_bits(values) + keys) @ np.ones((width, 1), np.uint64)
    return total if start is None else total + scramble(start)


def scramble(bits: Value) -> Value:
    def folded(word: Value, places: int) -> Value:
        return word.op("BitwiseXor", word.op("BitShift", np.uint64(places), direction="RIGHT"))

    return folded(folded(bits, 32) * np.uint64(0xBF58476D1CE4E5B9), 29)


def _bits(values: Value) -> Value:
    """Return each double's IEEE 754 bits, with NaN as infinity and -0 as 0.

    This opset cannot reinterpret bits, so they are worked out, in steps that are all exact.
    """
    powers, last = np.ldexp(1.0, _EXPONENTS), len(_EXPONENTS) - 1
    size = values.op("IsNaN").choose(math.inf, values.op("Abs"))
    # The nearest power of two is the exponent's or the next, however the logarithm rounds.
    nearest = (size.clamp(powers[0], powers[-1]).op("Log") / math.log(2)).op("Round")
    place = nearest.cast(np.int64) - _EXPONENTS[0]
    place = (place - (size < place.look_up(powers)).cast(np.int64)).clamp(0, last)
    mantissa = (size / place.look_up(powers)).op("Min", 2.0) * 2.0**52
    unsigned: Value = (place * 2**52 + mantissa.cast(np.int64)).cast(np.uint64)
    return unsigned + (values < 0.0).cast(np.uint64) * np.uint64(2**63)
