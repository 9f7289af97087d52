"""Columns that name a row instead of describing it."""

import re

import pandas as pd

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|index|idx|key|rowid|uid|pid|unnamed)($|[\W_]))|[a-z]I[dD]$"
)


def is_identifier(name: str, cells: pd.Series) -> bool:
    """Say whether a column holds row ids or text that is nearly all different.

    In a file sorted by its label, such a column predicts every held-out row and no fresh one.
    """
    if pd.api.types.is_string_dtype(cells.dtype):
        counts = cells.value_counts()
        return bool((counts == 1).sum() > max(0.5 * counts.sum(), 8))
    if not pd.api.types.is_integer_dtype(cells.dtype):
        return False
    if _ID_NAME.search(name):
        return cells.nunique() > 0.9 * len(cells)
    if cells.hasnans or not cells.is_unique:
        return False
    counts_rows = int(cells.max()) - int(cells.min()) < 1.2 * len(cells)
    return counts_rows or (len(cells) >= 50 and cells.is_monotonic_increasing and _dense(cells))


def _dense(cells: pd.Series) -> bool:
    """Row numbers that survived a filter still mostly rise by one."""
    return bool((cells.diff() == 1).mean() > 0.5)
