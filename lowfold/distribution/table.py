"""Reads a table for a generator, and chooses the rows that it is kept from."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from lowfold.arrays import Integers
from lowfold.control import Control
from lowfold.distribution.calibration import PreparedRows, prepare_rows
from lowfold.distribution.identifiers.made_up import Identifiers
from lowfold.distribution.parts import split_rows
from lowfold.distribution.subspace import Structure
from lowfold.errors import InvalidInput, Notice, listed
from lowfold.geometry.summary import GeometrySummary, summarise
from lowfold.learners.options import Options
from lowfold.learners.sizing import Scaling
from lowfold.preprocessing.encoder import Encoder, fit_encoder
from lowfold.selection.splits import find_groups
from lowfold.supervised.preparation import repeats_by_chance

Training = Literal["auto", "transport", "adversarial"]

FEWEST_ROWS = 50


@dataclass(frozen=True)
class Form:
    """Which form of generator to fit, and which columns are named or hold the groups."""

    structure: Structure = "auto"
    latent_dim: int | None = None
    named: Collection[str] = ()
    group: str | None = None
    training: Training = "auto"
    identifiers: Collection[str] | None = None
    """None asks for them to be found."""
    categorical: Collection[str] = ()


@dataclass(frozen=True)
class TrainingTable:
    cells: pd.DataFrame
    """The real rows, in the columns that generated ones are compared on."""
    encoder: Encoder
    """Reads `cells`."""
    data: PreparedRows
    """The same rows, as the generator learns them."""
    groups: Integers
    learn: Integers
    validation: Integers
    test: Integers
    repeats_by_chance: bool
    geometry: GeometrySummary
    scaling: Scaling
    warnings: list[Notice]
    names: tuple[str, ...]
    """Every generated column, identifiers too, in the table's order."""
    identifiers: Identifiers
    fixed: tuple[str, ...]
    """The columns of `cells` that keep one value on all of a person's rows."""

    @property
    def used(self) -> Integers:
        """The rows that each column is matched to, once the generator is settled."""
        return np.concatenate([self.learn, self.validation])


def require_rows(count: int, what: str = "rows") -> None:
    if count < FEWEST_ROWS:
        raise InvalidInput(
            "too_few_rows", f"The table has {count} {what}. A distribution needs {FEWEST_ROWS}."
        )


def read_table(
    frame: pd.DataFrame, features: list[str], form: Form, options: Options, control: Control
) -> TrainingTable:
    require_rows(len(frame))
    encoder, warnings = fit_encoder(frame[features], form.named)
    # A value that only one row has would point to that row, so such text is never generated.
    once = [c.name for c in encoder.categories if not c.n_common]
    if named := [c.name for c in encoder.categories if c.levels and not c.n_common]:
        warnings.append(Notice("id_columns", f"Left out {listed(named)}: no value repeats."))
    if len(once) == len(encoder.columns):
        raise InvalidInput(
            "no_features", f"Only {listed(once)} is left, in which no value repeats."
        )
    encoder = replace(encoder, categories=tuple(c for c in encoder.categories if c.n_common))
    read = set(encoder.columns)
    cells = frame[[name for name in features if name in read]]
    encoded = encoder.encode(cells)
    by_chance = repeats_by_chance(cells, encoded.hashes, most_distinct=1.0)
    if not by_chance:
        require_rows(len(np.unique(encoded.hashes)), "different rows")
    stated = frame[form.group] if form.group else None
    groups = find_groups(None if by_chance else encoded.hashes, stated, len(frame))
    geometry = summarise(encoder, encoded.matrix, options.confidence, control.device)
    data = prepare_rows(encoder, cells, encoded.matrix)
    scaling = options.scaling(len(frame), geometry)
    parts = split_rows(data.rows, groups, control.random("hold out"))
    return TrainingTable(
        cells,
        encoder,
        data,
        groups,
        *parts,
        by_chance,
        geometry,
        scaling,
        warnings,
        tuple(cells.columns),
        Identifiers(),
        (),
    )
