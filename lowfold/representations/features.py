"""The encoded rows that representations are fitted to."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self, TypeVar, cast

import torch
from torch import Tensor

from lowfold.arrays import spread_rows
from lowfold.preprocessing.encoder import Encoder
from lowfold.preprocessing.screening import screen_columns
from lowfold.preprocessing.sparse_rows import REFERENCE_WIDTH

NARROW = 64
"""Up to this many number columns, each may be treated on its own."""
VERY_WIDE = 4096
STATISTICS_ROWS = 4096
"""Rows that a representation is fitted to. A very wide table gives half as many."""

T = TypeVar("T")


class Features:
    """Some rows of a table, and whatever its representations have worked out from them."""

    def __init__(self, encoder: Encoder, rows: Tensor, responses: Tensor | None = None) -> None:
        some, scaler = spread_rows(len(rows), STATISTICS_ROWS), encoder.scaler
        self.rows = rows if len(some) == len(rows) else rows[some]
        """(rows, encoded inputs), the number columns first."""
        self.names, self.empty = encoder.numbers, encoder.empty
        self.signals = encoder.signals
        self.texts = encoder.text_inputs
        self.has_only_text = len(encoder.texts) == len(encoder.columns) and not encoder.keywords
        self._n_text_inputs: int | None = None
        self.centre, self.scale = scaler.centre.to(rows.device), scaler.scale.to(rows.device)
        self.spread = self.scale * (scaler.high > scaler.low).to(rows.device)
        """Each number column's scale, and zero for a constant one."""
        self.screened = torch.arange(0, device=rows.device)
        """The number columns that bear on the responses by themselves, strongest first."""
        if responses is not None and self.n_numbers > NARROW // 4:
            self.screened = screen_columns(self.numbers, responses[some])
        if rows.shape[1] > VERY_WIDE:
            self.rows = self.rows[spread_rows(len(self.rows), STATISTICS_ROWS // 2)]
        self._cache: dict[object, Any] = {}

    @property
    def n_numbers(self) -> int:
        return len(self.names)

    @property
    def numbers(self) -> Tensor:
        return self.rows[:, : self.n_numbers]

    @property
    def is_narrow(self) -> bool:
        return self.n_numbers <= NARROW

    @property
    def has_only_signals(self) -> bool:
        return sum(signal.columns.numel() for signal in self.signals) == self.rows.shape[1]

    def readable(self, inputs: Tensor) -> Tensor:
        """Leave out the references to n-grams, and any axes that a text is cut short of."""
        if not self.texts:
            return inputs
        n_read = [len(text[:-REFERENCE_WIDTH][: self._n_text_inputs]) for text in self.texts]
        unread = [i for text, n in zip(self.texts, n_read, strict=True) for i in text[n:]]
        return inputs[~torch.isin(inputs, inputs.new_tensor(unread))]

    def with_text_inputs(self, n_inputs: int) -> Self:
        """Return the same rows, with only the first few inputs of each text to be read."""
        changed = self.with_rows(self.rows)
        changed._n_text_inputs = n_inputs
        return self.cached(("text inputs", n_inputs), lambda: changed)

    def with_rows(self, rows: Tensor) -> Self:
        """Return the same rows with other values in their cells."""
        changed = copy(self)
        changed.rows, changed._cache = rows, {}
        return changed

    def cached(self, key: object, make: Callable[[], T]) -> T:
        """Work something out once for these rows."""
        if key not in self._cache:
            self._cache[key] = make()
        return cast(T, self._cache[key])
