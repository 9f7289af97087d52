"""Reads a table for a generator, and chooses the rows that it is kept from."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from lowfold.arrays import Integers
from lowfold.control import Control
from lowfold.distribution.calibration import PreparedRows, prepare_rows
from lowfold.distribution.identifiers.attributes import safe_columns, with_shared_levels
from lowfold.distribution.identifiers.find import find_identifiers
from lowfold.distribution.identifiers.made_up import Identifiers
from lowfold.distribution.parts import are_common, join_copies, split_rows
from lowfold.distribution.repeats import join_repeats
from lowfold.distribution.rules.find import find_rules
from lowfold.distribution.rules.ruleset import Rules
from lowfold.distribution.subspace import Structure
from lowfold.errors import InvalidInput, Notice
from lowfold.geometry.summary import GeometrySummary, summarise
from lowfold.learners.options import Options
from lowfold.learners.sizing import Scaling
from lowfold.preprocessing.encoder import Encoder, fit_encoder, hash_rows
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
    """The same rows as the generator learns them, without the columns that `rules` give."""
    groups: Integers
    """What stays on one side of every split: `persons`, joined by the stated `group`."""
    persons: Integers
    """Each row's person. Copies of a row are one person's."""
    learn: Integers
    validation: Integers
    test: Integers
    repeats_by_chance: bool
    geometry: GeometrySummary
    scaling: Scaling
    warnings: list[Notice]
    names: tuple[str, ...]
    """Every generated column, identifiers too, in the table's order."""
    rules: Rules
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
    """Columns of `frame` that are not `features` only help to tell whose each row is."""
    require_rows(len(frame))
    found = find_identifiers(frame, form.identifiers, features, form.categorical, form.group)
    safe, left_out = safe_columns(frame, found, form.named)
    encoder, unread = fit_encoder(frame[safe], safe)
    read = set(encoder.columns)
    cells = frame[[name for name in safe if name in read]]
    persons, by_chance = _join_alike(found.persons, encoder, cells)
    groups = find_groups(persons, frame[form.group] if form.group else None, len(frame))
    encoder = with_shared_levels(encoder, cells, found.persons)
    matrix = encoder.encode(cells).matrix
    geometry = summarise(encoder, matrix, options.confidence, control.device)
    rules = find_rules(cells, persons)
    if (free := rules.free(cells)) is cells:
        data = prepare_rows(encoder, cells, matrix)
    else:
        reader = with_shared_levels(
            fit_encoder(free, free.columns.tolist())[0], free, found.persons
        )
        data = prepare_rows(reader, free, reader.encode(free).matrix)
    learn, validation, test = split_rows(data.rows, groups, control.random("hold out"))
    read.update(found.identifiers.names)
    return TrainingTable(
        cells=cells,
        encoder=encoder,
        data=data,
        groups=groups,
        persons=persons,
        learn=learn,
        validation=validation,
        test=test,
        repeats_by_chance=by_chance,
        geometry=geometry,
        scaling=options.scaling(len(frame), geometry),
        warnings=[*found.notices, *left_out, *unread],
        names=tuple(name for name in features if name in read),
        rules=rules,
        identifiers=found.identifiers,
        fixed=tuple(name for name in found.fixed if name in read),
    )


def _join_alike(persons: Integers, encoder: Encoder, cells: pd.DataFrame) -> tuple[Integers, bool]:
    """Join the persons of equal or nearly equal rows, and say whether rows are equal by chance."""
    numbers = encoder.cells(cells)
    hashes = hash_rows(numbers)
    for category in encoder.categories:
        levels = category.known.find(cells[category.name])
        hashes = hash_rows(levels[:, None].astype(np.float64), hashes)
    by_chance = _repeats_by_chance(cells, hashes)
    if not by_chance:
        require_rows(len(np.unique(hashes)), "different rows")
        persons = join_copies(persons, hashes)
    joined = join_repeats(persons, numbers)
    # Where few persons would be left, the clumps are the table's modes.
    return (joined if len(np.unique(joined)) >= FEWEST_ROWS else persons), by_chance


def _repeats_by_chance(cells: pd.DataFrame, hashes: Integers) -> bool:
    """A spike, such as rows of zeros, does not make the other rows' copies a matter of chance."""
    if not repeats_by_chance(cells, hashes, most_distinct=1.0):
        return False
    copies = pd.factorize(hashes)[0]
    is_rare = ~are_common(np.bincount(copies), len(copies))
    rest = is_rare[copies]
    return is_rare.sum() < FEWEST_ROWS or repeats_by_chance(cells[rest], hashes[rest], 1.0)
