"""Measure JSON without parsing it, so that too much of it is refused before it takes memory."""

from collections.abc import Iterable

import numpy as np

from app.tables.limits import Limits

VALUE_BYTES = 100
"""About what Python takes to hold a value with its place in a row."""
SLICE_BYTES = 1 << 20
SPARE_COMMAS = 1000
"""For what surrounds the rows. A table this near the limit on cells is counted once parsed."""

_PLAIN = bytes(set(range(256)) - set(b'"[]{},'))
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


def check_json(pieces: Iterable[bytes], limits: Limits) -> None:
    """Refuse UTF-8 text that is nested too deep, or has too many rows, cells or values."""
    depth = n_values = n_commas = n_quotes = 0
    n_objects = np.zeros(limits.max_json_depth + 1, np.int64)
    escape = b""
    for piece in pieces:
        for start in range(0, len(piece), SLICE_BYTES):
            text = (escape + piece[start : start + SLICE_BYTES]).replace(b"\\\\", b"")
            escape = b"\\" if text.endswith(b"\\") else b""
            marks = np.frombuffer(text.replace(b'\\"', b"").translate(None, _PLAIN), np.uint8)
            quotes = marks == ord('"')
            in_text = np.logical_xor.accumulate(quotes) ^ bool(n_quotes % 2)
            n_quotes += int(np.count_nonzero(quotes))
            marks = marks[~(in_text | quotes)]
            brackets = marks[marks != ord(",")]
            depths = depth + np.cumsum(_STEPS[brackets], dtype=np.int64)
            if depths.max(initial=0) > limits.max_json_depth:
                raise limits.too_deep()
            depth = int(depths[-1]) if len(depths) else depth
            # The rows are the outermost objects of which there is more than one.
            opened = np.maximum(depths[brackets == ord("{")], 0)
            n_objects += np.bincount(opened, minlength=len(n_objects))
            limits.check_rows(next((n for n in n_objects.tolist() if n > 1), 0))
            n_commas += len(marks) - len(brackets)
            limits.check_shape(n_commas - SPARE_COMMAS, 1)
            n_values += len(marks) - len(brackets) // 2
            if n_values * VALUE_BYTES > limits.max_memory_bytes:
                raise limits.out_of_memory()
