"""Keeps a dear transform's outputs during a fit, in which the same rows come back many times."""

from collections.abc import Callable

import torch
from torch import Tensor

from lowfold.arrays import row_keys

MOST_OUTPUTS = 2**26
"""Over all rows. Further rows are worked out each time."""


class Remembering:
    """The memo is no field, so a copy, as every model that is stored or served is, has none."""

    _memo: dict[float, Tensor] | None = None

    def remember(self, cells: Tensor, outputs: Tensor) -> None:
        """Start a memo with the outputs of some rows, and the `cells` that they depend on."""
        vars(self)["_memo"] = dict(zip(row_keys(cells).tolist(), outputs, strict=True))

    def recalled(self, function: Callable[[Tensor], Tensor], rows: Tensor, read: Tensor) -> Tensor:
        """Return `function(rows)`, which depends on the columns `read` alone."""
        if (memo := self._memo) is None or rows.requires_grad or not len(rows):
            return function(rows)
        keys: list[float] = row_keys(rows.index_select(1, read)).tolist()
        unknown = {key: row for row, key in enumerate(keys) if key not in memo}
        fresh: dict[float, Tensor] = {}
        if unknown:
            outputs = function(rows[list(unknown.values())])
            fresh = dict(zip(unknown, outputs, strict=True))
            if (len(memo) + len(fresh)) * outputs.shape[1] <= MOST_OUTPUTS:
                memo |= fresh
        return torch.stack([fresh[key] if key in fresh else memo[key] for key in keys])
