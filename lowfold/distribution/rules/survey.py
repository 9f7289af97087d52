"""The real rows as the searches for rules read them, and what counts as evidence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lowfold.arrays import Flags, Floats, Integers, spread_rows
from lowfold.distribution.rules.cells import (
    CellType,
    cell_type,
    grid_steps,
    is_empty,
    read_cells,
)
from lowfold.distribution.rules.protocol import Column
from lowfold.spelling import distinct_names

CHANCE = 1e-3
"""How often, at most, one kind of rule may be found in a table of independent columns."""
SAMPLE_ROWS, SAMPLE_CELLS, FEWEST_SAMPLE_ROWS = 4096, 5_000_000, 256
"""Rules are looked for in so many rows, and then confirmed in all."""
LARGEST = 1e100
"""The squares of larger numbers, and of their reciprocals, may not fit in a double."""
_LIMITS = {"integer": 2.0**53}


def is_convincing(surprise: float, n_candidates: float) -> bool:
    """Whether a chance of exp(-surprise) is small enough, with Bonferroni's correction."""
    return surprise >= math.log(max(n_candidates, 1) / CHANCE)


@dataclass(frozen=True)
class Tally:
    """A column's different values."""

    values: Column
    """In order."""
    of_row: Integers
    """Each row's position among them, or -1 for an empty cell."""
    n_groups: Integers
    """How many groups hold each."""

    @property
    def shared(self) -> Flags:
        """Those that may be stored and generated: a value that one group holds points to it."""
        return self.n_groups >= 2

    @property
    def unshared_mass(self) -> float:
        """Good and Turing's estimate of how often a new group has a new value."""
        return float((~self.shared).sum() / max(self.n_groups.sum(), 1))


class Survey:
    def __init__(self, frame: pd.DataFrame, groups: Integers) -> None:
        names = [str(name) for name in frame.columns]
        self.types: dict[str, CellType] = dict(
            zip(names, map(cell_type, frame.dtypes), strict=True)
        )
        self.cells = read_cells(frame, names)
        self.groups = pd.factorize(groups)[0]
        self.is_grouped = bool(self.groups.max() + 1 < len(frame))
        n_rows = min(max(SAMPLE_CELLS // len(names), FEWEST_SAMPLE_ROWS), SAMPLE_ROWS)
        rows = spread_rows(len(frame), n_rows).numpy()
        self.sample: Integers = np.random.default_rng(0).permutation(rows)
        self.gappy: set[str] = set()
        self.constants: list[str] = []
        self.numbers: list[str] = []
        """The number, boolean and date columns that vary, and that doubles hold exactly."""
        self.binary: list[str] = []
        self.texts: list[str] = []
        self._tallies: dict[str, Tally] = {}
        self._steps: dict[str, float] = {}
        for name in names:
            self._place(name)

    def _place(self, name: str) -> None:
        cells = self.cells[name]
        if (empty := is_empty(cells)).any():
            self.gappy.add(name)
            cells = cells[~empty]
        if not len(cells) or (cells == cells[0]).all():
            self.constants += [name] if len(cells) and name not in self.gappy else []
        elif cells.dtype == object:
            self.texts.append(name)
        elif 1 / LARGEST < np.abs(cells).max() < _LIMITS.get(self.types[name], LARGEST):
            self.numbers.append(name)
            if cells[0] in (0, 1) and ((cells == 0) | (cells == 1)).all():
                self.binary += [name] * (self.types[name] != "datetime")

    def add_category(self, name: str, cells: Column) -> None:
        self.cells[name], self.types[name] = cells, "category"
        self._place(name)

    def new_name(self, wanted: str) -> str:
        """Name a column that only the generator sees."""
        name = distinct_names([wanted], self.types)[0] if wanted in self.types else wanted
        self.types[name] = "number"
        return name

    def matrix(self, names: Sequence[str], rows: Integers | slice | None = None) -> Floats:
        """Shape: (rows, names). By default the rows are the sample's."""
        rows = self.sample if rows is None else rows
        return np.array([self.cells[name][rows] for name in names], np.float64).T

    def tally(self, name: str) -> Tally:
        if name not in self._tallies:
            cells = self.cells[name]
            of_row, values = pd.factorize(cells, sort=True)
            if cells.dtype == object and values[0] == "":
                of_row, values = of_row - 1, values[1:]
            held = of_row[self.independent(of_row)]
            counts = np.bincount(held[held >= 0], minlength=len(values))
            self._tallies[name] = Tally(values, of_row, counts)
        return self._tallies[name]

    def independent(self, *columns: Column) -> Flags:
        """Flag the rows that count as evidence: a group's repeats of the same cells do not."""
        if not self.is_grouped:
            return np.ones(len(self.groups), np.bool_)
        return ~pd.DataFrame(dict(enumerate([self.groups, *columns]))).duplicated().to_numpy()

    def steps(self, name: str) -> float:
        if name not in self._steps:
            self._steps[name] = grid_steps(self.cells[name], self.types[name] == "datetime")
        return self._steps[name]
