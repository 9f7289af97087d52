"""What a model reads and answers, and the three pieces that it is stored as."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self, get_args

from lowfold.errors import InvalidInput
from lowfold.spelling import Label

ColumnType = Literal["number", "integer", "boolean", "category", "datetime"]
_COLUMN_TYPES = get_args(ColumnType)


@dataclass(frozen=True)
class ModelColumn:
    """A column that a model reads."""

    name: str
    """The column's name. Columns are matched by name, in any order."""
    type: ColumnType
    """How its cells are read."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or self.type not in _COLUMN_TYPES:
            raise ValueError(f"A column needs a name, and a type among {_COLUMN_TYPES}: {self}.")


@dataclass(frozen=True)
class ModelCard:
    """What a caller needs to know to use a model. Its field names are stored."""

    task: str
    columns: list[ModelColumn]
    """The columns that it needs to predict."""
    targets: list[ModelColumn]
    """The columns that it generates, or that it predicts and `evaluate` needs as well."""
    labels: list[Label] | None = None
    """The classes of a classifier, or the actions of a policy."""
    keyed: bool = False
    """Whether each prediction's fields are keyed by target, as when `target` is a list."""
    generates: bool = False
    """Whether it generates rows, through `sample`, in place of predicting."""
    optional: list[ModelColumn] = field(default_factory=list)
    """The columns that `evaluate` reads where the rows have them."""
    positive: Label | None = None
    """Of two classes, the one of interest."""
    quantiles: list[float] = field(default_factory=list)
    """The levels of the quantiles that each prediction has."""
    holds_training_rows: bool = False
    """Whether rows of the table can be read back from its files."""
    padded: list[list[str]] = field(default_factory=list)
    """The columns of each channel or list whose lengths were unequal. Rows may lack the last."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        # The cards of format version 1 say nothing of rows, and their models hold them.
        fields = {"optional": [], "holds_training_rows": True, **fields}
        columns = {
            part: [ModelColumn(**column) for column in fields[part]]
            for part in ("columns", "targets", "optional")
        }
        return cls(**{**fields, **columns})

    def require_predictor(self) -> None:
        if self.generates:
            raise cannot_predict()


@dataclass(frozen=True)
class SavedModel:
    """A model as it is stored: `description` and `weights` are what `storage.pack` returns."""

    card: ModelCard
    description: str = field(repr=False)
    weights: bytes = field(repr=False)


def cannot_predict() -> InvalidInput:
    return InvalidInput(
        "cannot_predict", "This model generates rows and predicts nothing. Call its `sample`."
    )
