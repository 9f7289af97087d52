"""A column that is a weighted sum, or a product, of others. A date plus a duration is a sum."""

from functools import reduce
from operator import add

import numpy as np

from lowfold.distribution.rules.cells import on_grid
from lowfold.distribution.rules.domains import Domain
from lowfold.distribution.rules.gaps import GapPattern
from lowfold.distribution.rules.protocol import Cells, Rule, RuleDescription, Values
from lowfold.errors import quoted
from lowfold.graph.value import Value
from lowfold.storage import stored

UNITS = {
    7.0: "weeks",
    1.0: "days",
    1 / 24: "hours",
    1 / 1440: "minutes",
    1 / 86_400: "seconds",
    1 / 86_400_000: "milliseconds",
}
"""Durations, by their length in days."""
MOST_SHOWN = 12


@stored("identity_rule")
class Identity(Rule):
    column: str
    parts: tuple[str, ...]
    weights: tuple[float, ...]
    constant: float
    domain: Domain
    tolerance: float
    """How far rounding may take a cell from the sum."""
    is_rounded: bool
    """Whether real cells are off the sum."""
    dates: tuple[str, ...]
    part_domains: tuple[Domain, ...]
    are_shares: bool
    """Whether the column and its parts are shares of the constant. All are then learnt and
    scaled to fit, or the last would take up every error of the others."""
    zero_if_empty: tuple[tuple[str, GapPattern], ...] = ()

    @property
    def needs(self) -> tuple[str, ...]:
        return (*self.parts, *(name for _, gaps in self.zero_if_empty for name in gaps.needs))

    @property
    def gives(self) -> tuple[str, ...]:
        return (self.column, *(self.parts if self.are_shares else ()))

    def free(self, cells: Cells) -> None:
        parts = np.array([cells[name] for name in self.parts])
        empty = np.isnan(parts)
        # Where a row lacks one part, the sum says what it was.
        rest = cells[self.column] - self.constant - np.dot(self.weights, np.nan_to_num(parts))
        for i in np.flatnonzero(empty.any(1) & (not self.zero_if_empty)).tolist():
            domain = self.part_domains[i]
            solved = on_grid(rest / self.weights[i], domain.steps).clip(domain.least, domain.most)
            cells[self.parts[i]] = np.where(empty[i] & (empty.sum(0) == 1), solved, parts[i])
        if not self.are_shares:
            del cells[self.column]

    def restore(self, cells: Values) -> None:
        if self.are_shares:
            whole = reduce(add, (cells[name] for name in self.parts), cells[self.column])
            scale = (whole > 0.0).choose(whole / self.constant, 1.0)
            for name, domain in zip(self.parts, self.part_domains, strict=True):
                cells[name] = domain.rounded(cells[name] / scale).clamp(domain.least, domain.most)
        gaps = dict(self.zero_if_empty)
        parts = (
            gaps[n].empty(cells).choose(0.0, cells[n]) if n in gaps else cells[n]
            for n in self.parts
        )
        terms = (part * weight for part, weight in zip(parts, self.weights, strict=True))
        cells[self] = exact = reduce(add, terms) + self.constant
        cells[self.column] = self.domain.rounded(exact)

    def broken(self, cells: Values) -> Value:
        column = cells[self.column]
        is_off = (column - cells[self]).op("Abs") > self.tolerance
        return is_off | self.domain.excludes(column)

    def describe(self) -> list[RuleDescription]:
        weights = dict(zip(self.parts, self.weights, strict=True))
        terms = [
            self._term(n, weights[n]) for n in sorted(weights, key=lambda n: n not in self.dates)
        ]
        terms.sort(key=lambda term: term.startswith("−"))
        if len(terms) > MOST_SHOWN:
            terms[MOST_SHOWN - 1 :] = [f"± {len(terms) - MOST_SHOWN + 1:,} more terms"]
        if self.constant:
            constant = f"{'+' if self.constant > 0 else '−'} {abs(self.constant):.8g}"
            terms.insert(0 if terms[0].startswith("−") else len(terms), constant)
        text = f"{quoted(self.column)} = {' '.join(terms).removeprefix('+ ')}"
        text += ", to rounding." if self.is_rounded else "."
        columns = [self.column, *self.parts]
        is_duration = len(self.dates) > 0 and len(columns) > 2
        return [RuleDescription("duration" if is_duration else "identity", columns, text)]

    def _term(self, name: str, weight: float) -> str:
        sign, size = "+" if weight > 0 else "−", abs(weight)
        if self.column in self.dates and name not in self.dates and size in UNITS:
            return f"{sign} {quoted(name)} {UNITS[size]}"
        if size < 1 and len(f"{1 / size:.10g}") < len(f"{size:.10g}") - 3:
            return f"{sign} {quoted(name)} / {1 / size:.10g}"
        return f"{sign} {quoted(name)}" if size == 1 else f"{sign} {size:.10g} × {quoted(name)}"


@stored("product_rule")
class Product(Rule):
    column: str
    parts: tuple[str, ...]
    powers: tuple[int, ...]
    factor: float
    domain: Domain

    @property
    def needs(self) -> tuple[str, ...]:
        return self.parts

    @property
    def gives(self) -> tuple[str, ...]:
        return (self.column,)

    def free(self, cells: Cells) -> None:
        del cells[self.column]

    def restore(self, cells: Values) -> None:
        product = cells[self.parts[0]].graph.value(self.factor)
        for name, power in zip(self.parts, self.powers, strict=True):
            for _ in range(abs(power)):
                product = product * cells[name] if power > 0 else product / cells[name]
        cells[self.column] = self.domain.rounded(product.op("IsNaN").choose(np.inf, product))

    def broken(self, cells: Values) -> Value:
        return self.domain.excludes(cells[self.column])

    def describe(self) -> list[RuleDescription]:
        terms = sorted(zip(self.powers, self.parts, strict=True), key=lambda term: term[0] < 0)
        text = " ".join(
            f"{'×' if p > 0 else '/'} {quoted(n)}{'²' * (abs(p) > 1)}" for p, n in terms
        )
        text = f"{self.factor:.10g} {text}".removeprefix("1 × ")
        columns = [self.column, *self.parts]
        return [RuleDescription("product", columns, f"{quoted(self.column)} = {text}.")]
