"""A user's labels, of any type, and the booleans, numbers or text that a model stores for them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from lowfold.arrays import Integers
from lowfold.card import ColumnType
from lowfold.errors import InvalidInput, quoted
from lowfold.estimators.arguments import factorized
from lowfold.frames.cells import cell_text
from lowfold.frames.column_types import FrameColumn
from lowfold.spelling import Label

_Storage = tuple[ColumnType, Callable[[Any], Label], Any]
_BY_KIND: dict[str, _Storage] = {
    "b": ("boolean", bool, "boolean"),
    "i": ("integer", int, "Int64"),
    "u": ("integer", int, "UInt64"),
    "f": ("number", float, "float64"),
}


def _label_text(label: object) -> str:
    """Spell a date or bytes as a cell would be spelt, so that `evaluate` knows the label."""
    as_given = isinstance(label, str) or pd.api.types.is_list_like(label)
    return str(label) if as_given else cell_text("y", label)


_AS_TEXT: _Storage = ("category", _label_text, "string")


@dataclass(frozen=True)
class Labels:
    given: np.ndarray
    """Each different label, as it went in."""
    stored: list[Label]
    """What the model calls each."""
    column: FrameColumn

    @classmethod
    def of(cls, name: str, cells: pd.Series) -> Self:
        codes, given = factorized("y", cells)
        if given.dtype == object:
            native = pd.Series(given, dtype=object).infer_objects()
            given = native.to_numpy() if native.dtype.kind in _BY_KIND else given
        kind, store, dtype = _BY_KIND.get(given.dtype.kind, _AS_TEXT)
        stored = [store(label) for label in given]
        if len(alike := pd.Index(stored)[pd.Index(stored).duplicated()]):
            raise InvalidInput(
                "ambiguous_labels",
                f"y has different labels that are both written {quoted(alike[0])}. Give all its "
                "labels one type.",
            )
        if isinstance(cells.dtype, pd.CategoricalDtype):
            kind = "category"
        elif kind == "number" and (given == given.round()).all():
            kind = "integer"  # Whole numbers may be many classes, as they would be in a CSV file.
        typed = pd.Series(pd.array([*stored, None], dtype=dtype)[codes])
        return cls(given, stored, FrameColumn(name, kind, lambda: typed))

    def stored_as(self, label: object) -> Label:
        """Return what the model calls a label. One that `y` lacks is left for the fit to refuse."""
        if pd.api.types.is_hashable(label):
            places = {given: place for place, given in enumerate(pd.Index(self.given))}
            if label in places:
                return self.stored[places[label]]
        return label if isinstance(label, Label) else _label_text(label)

    def classes(self, learnt: Sequence[Label]) -> tuple[np.ndarray, Integers]:
        """Return the labels that a model learnt, sorted, and each one's place among its outputs."""
        places = {label: place for place, label in enumerate(self.stored)}
        classes = self.given[[places[label] for label in learnt]]
        try:
            order = np.argsort(classes, kind="stable")
        except TypeError:  # Labels with no order of their own keep that of their text.
            order = np.arange(len(classes))
        return classes[order], order
