"""The names by which a model knows the columns of `X`."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import pandas as pd

from lowfold.errors import InvalidInput, unknown_column
from lowfold.estimators.settings import invalid
from lowfold.frames.lengths import Padded, lacking_ends
from lowfold.spelling import distinct_names, tidy_name


@dataclass(frozen=True)
class ColumnNames:
    """What the service would call each column, had `X` been uploaded."""

    names: pd.Index
    labels: pd.Index | None
    """A DataFrame's own labels. An array has none."""

    @classmethod
    def of(cls, labels: pd.Index | None, n_columns: int) -> Self:
        texts = [""] * n_columns if labels is None else map(str, labels.tolist())
        return cls(pd.Index(distinct_names([tidy_name(text) for text in texts])), labels)

    def match(
        self, frame: pd.DataFrame, is_labelled: bool, estimator: str, padded: Padded
    ) -> pd.DataFrame:
        """Name new rows' columns: by label if both have labels, and otherwise by position."""
        names = self.names
        if is_labelled and self.labels is not None:
            if not frame.columns.equals(self.labels):
                names = self._names_for(frame.columns)
        elif (ends := lacking_ends(padded, names[: frame.shape[1]])) and (
            frame.shape[1] + len(ends) == len(names)
        ):
            names = names[: frame.shape[1]]
        elif frame.shape[1] != len(names):
            raise InvalidInput(
                "missing_columns",
                f"X has {frame.shape[1]} features, but {estimator} is expecting {len(names)} "
                "features as input. Give the columns that `fit` had, in the same order.",
            )
        return renamed(frame, names)

    def resolve(self, setting: str, columns: Any) -> list[str]:
        """Return the names of one column or a list of them, given by label or by position."""
        several = pd.api.types.is_list_like(columns)
        return [self.resolve_one(setting, column) for column in (columns if several else [columns])]

    def resolve_one(self, setting: str, column: Any) -> str:
        if pd.api.types.is_bool(column) or not pd.api.types.is_hashable(column):
            raise invalid(setting, column, "made of the names or positions of columns")
        if column in self._by_label:
            return self._by_label[column]
        if (name := tidy_name(str(column))) in self.names:
            return name
        position = int(column) if isinstance(column, Integral) else -1
        # Among wavelengths, a number that is none of them is a slip and not a position.
        if 0 <= position < len(self.names) and not self._has_number_names:
            return str(self.names[position])
        raise unknown_column(setting, name, self.names.tolist())

    @cached_property
    def _by_label(self) -> dict[Any, str]:
        if self.labels is None or not self.labels.is_unique:
            return {}
        return dict(zip(self.labels, self.names, strict=True))

    @cached_property
    def _has_number_names(self) -> bool:
        return bool(pd.to_numeric(self.names.to_series(), errors="coerce").notna().any())

    def _names_for(self, labels: pd.Index) -> pd.Index:
        """Labels such as "a" and "a " keep the numbers that the fit gave them, in any order."""
        known = self._by_label if labels.is_unique else {}
        taken = {known[label] for label in labels if label in known}
        others = [tidy_name(str(label)) for label in labels if label not in known]
        fresh = iter(distinct_names(others, taken))
        return pd.Index([known[label] if label in known else next(fresh) for label in labels])


def renamed(frame: pd.DataFrame, names: pd.Index) -> pd.DataFrame:
    """Even a shallow copy is slow for a wide frame whose columns lie apart, as a CSV's do."""
    return frame if frame.columns.equals(names) else frame.set_axis(names, axis="columns")


def target_names(labels: Iterable[object]) -> list[str]:
    """Keep the labels that are text, and call the others `y`, or `y_1`, `y_2` and so on."""
    texts = [tidy_name(label) if isinstance(label, str) else "" for label in labels]
    if texts == [""]:
        return ["y"]
    return [text or f"y_{position}" for position, text in enumerate(texts, 1)]
