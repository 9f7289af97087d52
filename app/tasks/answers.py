"""What all predictions share: where the row lies, and their forms as objects and as columns."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from app.tasks.contract import Schema
from lowfold.arrays import Flags, Floats


class PlacedPrediction(Schema):
    manifold_distance: float
    """How far the row is from the charts of the training rows. Above 1 it is off the manifold."""
    off_manifold: bool
    """True where the row lies on no chart, so that none of the reported figures covers it.
    False is no promise of accuracy."""


class Placed(Protocol):
    @property
    def manifold_distance(self) -> Floats: ...

    @property
    def off_manifold(self) -> Flags: ...


def placement(rows: Placed) -> dict[str, Floats | Flags]:
    return {"manifold_distance": rows.manifold_distance, "off_manifold": rows.off_manifold}


def value_columns(prefix: str, names: Sequence[str] | None, values: Floats) -> dict[str, Floats]:
    """Name the columns `prefix.name`, or the only one `prefix` where there are no names."""
    labels = [prefix] if names is None else [f"{prefix}.{name}" for name in names]
    return dict(zip(labels, values.T, strict=True))


def by_name(names: Sequence[str], values: Floats) -> list[dict[str, float]]:
    """Return each row of `values` as an object. Shapes: (rows, names)."""
    return [dict(zip(names, row, strict=True)) for row in values.tolist()]


def placed_records(fields: Mapping[str, list[Any]], rows: Placed) -> list[dict[str, Any]]:
    """Return an object for each row, with its entry in each field and then its placement."""
    fields = {**fields, **{name: values.tolist() for name, values in placement(rows).items()}}
    return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]
