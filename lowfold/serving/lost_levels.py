"""Category levels that `pd.read_csv` loses by default, and the service's reader keeps."""

from collections.abc import Iterable, Sequence

import pandas as pd

from lowfold.errors import InvalidInput, Notice, listed, quoted
from lowfold.preprocessing.categories import Category

_EMPTY_TO_PANDAS = frozenset(
    {"#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"}
    | {"<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"}
)


def check_levels(frame: pd.DataFrame, categories: Iterable[Category]) -> list[Notice]:
    """Refuse cells that could stand for another level. `frame` holds them as they were given.

    Where training had empty cells too, an empty cell may well be one, and gets only a notice.
    """
    notices = []
    for category in categories:
        cells, name = frame[category.name], quoted(category.name)
        if cells.dtype.kind in "fiu" and (codes := _same_number(category.levels, cells)):
            raise InvalidInput(
                "level_read_as_number",
                f"Column {name} holds numbers, which cannot tell {listed(codes)} apart as the "
                "model does. Read it as text, with `dtype=str`.",
            )
        words = sorted(_EMPTY_TO_PANDAS.intersection(category.levels)) if cells.hasnans else []
        if words and not cells.isin(words).any():
            message = (
                f"Column {name} has NaN, and the model knows {listed(words)}, which `pd.read_csv` "
                'turns into NaN. Read it with `keep_default_na=False`, or write "" in the cells '
                "that are truly empty."
            )
            if not category.has_empty:
                raise InvalidInput("level_read_as_empty", message)
            notices.append(Notice("level_read_as_empty", message))
    return notices


def _same_number(levels: Sequence[str], cells: pd.Series) -> list[str]:
    """Return the levels, such as 007 and 7, that one of the cells could equally be."""
    numbers = pd.to_numeric(pd.Series(list(levels), index=list(levels)), errors="coerce").dropna()
    return list(numbers.index[numbers.duplicated(keep=False) & numbers.isin(cells.dropna())])
