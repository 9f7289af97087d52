"""Finds a table's sums and products, and chooses the column that each one derives."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import permutations

import numpy as np

from lowfold.arrays import Floats, Integers
from lowfold.distribution.rules.formula_fit import DOUBLE, FINE, Formula, Relation, step_of
from lowfold.distribution.rules.null_vectors import supports, windows
from lowfold.distribution.rules.survey import Survey

MOST_FAILURES, MOST_RELATIONS, MOST_CHOICES = 48, 1024, 6
"""Bounds on the work: sets that hold no formula, sets that do, and columns tried as the derived."""
FEW_PARTS, FEW_ROUNDED_PARTS = 8, 2
"""A sum of more parts must have plain weights, or it is only the table's shape."""
FLAT_DIGITS, FLAT_ROUNDED_DIGITS = 2, 1
"""The digits that weights may average in a flat table, where any few columns give another."""
MOST_FACTORS, MOST_FACTOR_COLUMNS, MOST_ZEROS = 5, 4096, 0.8
"""A product's columns, those among which they are sought, and the share of zeros in each."""
COUNTED, COARSE = FINE, 1.2
"""Whole numbers with a deviation under the first may be counts, and under the second are."""
MOST_SUBTOTALS, MOST_RATES = 32, 8

Choices = list[Formula]
"""The ways to write one relation."""


def find_relations(
    survey: Survey, names: Sequence[str], in_subspace: Collection[str], is_flat: bool
) -> list[Choices]:
    """Find exact sums, then rounded ones among the columns that those leave, then products."""
    if len(names) < 2:
        return []
    search, sample = _Search(survey, names, is_flat), survey.matrix(names)
    # Later columns are written in the earlier ones, and a small difference of two large columns
    # would take up all their errors.
    ordered = [
        columns[np.argsort(np.nanstd(sample[:, columns], 0), kind="stable")].tolist()
        for columns in windows(sample)
        if len(columns) > 1
    ]
    for columns in ordered:
        rows = sample[:, columns]
        search.add(columns, rows, DOUBLE * np.nanmax(np.abs(rows), 0), False)
    skipped = search.dependent.union(in_subspace)
    # A count that is taken as rounded may hide a relation, so first none is.
    for coarse in (COUNTED, COARSE):
        for columns in ordered:
            if len(some := [j for j in columns if names[j] not in skipped]) > 1:
                rows = sample[:, some]
                search.add(some, rows, search.noise(some, rows, coarse), False)
    search.shorten()
    search.sharpen()
    skipped = {*in_subspace, *survey.binary}
    factors = [j for j, n in enumerate(names) if n not in skipped and survey.types[n] != "datetime"]
    _add_products(search, np.array(factors, np.int64), np.abs(sample[:, factors]))
    return search.relations


def _add_products(search: "_Search", factors: Integers, sizes: Floats) -> None:
    """A product is a sum of logarithms."""
    sizes[sizes == 0] = np.nan
    mostly = np.flatnonzero(np.isnan(sizes).mean(0) < MOST_ZEROS)[:MOST_FACTOR_COLUMNS]
    factors, sizes = factors[mostly], sizes[:, mostly]
    logs = np.log(sizes)
    for at in windows(logs) if len(factors) > 1 else ():
        if len(at) > 1:
            noise = search.noise(factors[at].tolist(), sizes[:, at], COUNTED)
            noise = noise * np.sqrt(np.nanmean(sizes[:, at] ** -2.0, 0))
            search.add(factors[at].tolist(), logs[:, at], noise, True)


class _Search:
    def __init__(self, survey: Survey, names: Sequence[str], is_flat: bool) -> None:
        self.survey, self.names, self.is_flat = survey, names, is_flat
        self._places = {name: j for j, name in enumerate(names)}
        self.relations: list[Choices] = []
        self.dependent: set[str] = set()
        self._tried: set[tuple[frozenset[str], bool]] = set()
        self._n_failures: Counter[bool] = Counter()

    def noise(self, columns: Sequence[int], rows: Floats, coarse: float) -> Floats:
        """Return the deviation of each column's rounding, or zero for coarse whole numbers."""
        widths = np.array([step_of(self.survey, self.names[j]) for j in columns])
        is_exact = (widths == 1) & (np.nanstd(rows, 0) < coarse)
        return np.where(is_exact, 0.0, widths / 12**0.5)

    def shorten(self) -> None:
        """Write each sum with the subtotals that others give, where that is shorter or plainer."""
        for i, k in permutations(range(min(len(self.relations), MOST_SUBTOTALS)), 2):
            names, other = _columns(self.relations[i]), _columns(self.relations[k])
            is_rounded = self.relations[i][0].is_rounded
            if self.relations[k][0].is_rounded or 2 * len(names & other) <= len(other):
                continue
            options = [other - {name} for name in sorted(names) if is_rounded and names < other]
            for option in [*options, names ^ other]:
                if 1 < len(option) <= len(names):
                    choices = list(self._choices(sorted(option), False))
                    if choices and _length(choices) < _length(self.relations[i]):
                        self.relations[i] = choices

    def sharpen(self) -> None:
        """Write rates in the amount that they were taken of, not in one another once rounded."""
        for group in _joined([_columns(some) for some in self.relations if _is_rate(some)]):
            amounts = sorted(group) if 2 < len(group) <= MOST_RATES else []
            stars = ([self._rate(a, name) for name in amounts if name != a] for a in amounts)
            if whole := [star for star in stars if all(star)]:
                rest = [c for c in self.relations if not (_is_rate(c) and _columns(c) <= group)]
                self.relations = rest + min(
                    whole, key=lambda star: sum(_length(c)[1] for c in star)
                )

    def _rate(self, amount: str, name: str) -> Choices:
        choices = list(self._choices([amount, name], False))
        return choices if any(f.column == name and f.misfit < 1.001 for f in choices) else []

    def add(self, columns: Sequence[int], rows: Floats, noise: Floats, is_product: bool) -> None:
        for support in supports(rows, noise) if self._may_go_on(is_product) else ():
            names = [self.names[columns[j]] for j in support]
            if not self._may_go_on(is_product):
                return
            if (key := (frozenset(names), is_product)) not in self._tried:
                self._tried.add(key)
                if choices := list(self._choices(names, is_product)):
                    self.relations.append(choices)
                    self.dependent.add(names[-1])
                else:
                    self._n_failures[is_product] += 1

    def _may_go_on(self, is_product: bool) -> bool:
        return self._n_failures[is_product] < MOST_FAILURES and len(self.relations) < MOST_RELATIONS

    def _choices(self, names: Sequence[str], is_product: bool) -> Iterator[Formula]:
        if is_product and len(names) > MOST_FACTORS:
            return
        last, names = names[-1], sorted(names, key=self._places.__getitem__)
        relation = Relation(self.survey, names)
        if len(relation.sample) <= len(names) + 2:
            return
        # The last is in no earlier relation, and a total varies most.
        by_spread = np.argsort(-relation.sample.std(0)).tolist()
        for j in list(dict.fromkeys([names.index(last), *by_spread]))[:MOST_CHOICES]:
            formula = relation.as_product(j) if is_product else relation.as_sum(j)
            if formula and self._is_sparse_or_plain(formula):
                yield formula

    def _is_sparse_or_plain(self, formula: Formula) -> bool:
        most = 1 if self.is_flat else FEW_ROUNDED_PARTS if formula.is_rounded else FEW_PARTS
        digits = FLAT_ROUNDED_DIGITS if formula.is_rounded else FLAT_DIGITS
        is_short = not self.is_flat or formula.n_digits <= digits * len(formula.parts)
        return (formula.is_plain and is_short) or len(formula.parts) <= most


def _columns(choices: Choices) -> set[str]:
    return {choices[0].column, *choices[0].parts}


def _length(choices: Choices) -> tuple[int, int]:
    return len(choices[0].parts), min(formula.n_digits for formula in choices)


def _is_rate(choices: Choices) -> bool:
    return len(choices[0].parts) == 1 and choices[0].is_rounded


def _joined(sets: Sequence[set[str]]) -> list[set[str]]:
    groups: list[set[str]] = []
    for names in sets:
        joined = names.union(*(group for group in groups if group & names))
        groups = [*(group for group in groups if not group & names), joined]
    return groups


def choose_formulas(relations: Sequence[Choices], taken: Collection[str]) -> Iterator[Formula]:
    """Derive from each relation a column that none of the remaining ones has, so there is no loop.

    Columns in `taken` are given by other rules.
    """
    ranked = (sorted(choices, key=lambda f: f.merit, reverse=True) for choices in relations)
    left = [kept for choices in ranked if (kept := [f for f in choices if f.column not in taken])]
    uses = Counter(name for choices in left for name in _columns(choices))
    while left:
        # A relation's first choice goes before another's second, which it may open the way to.
        options = [
            (-rank, formula.merit, -i)
            for i, choices in enumerate(left)
            for rank, formula in enumerate(choices)
            if uses[formula.column] == 1
        ]
        if options:
            rank, _, i = max(options)
            yield (choices := left.pop(-i))[-rank]
        else:
            choices = left.pop()  # Every column is shared, so it follows from the others.
        uses.subtract(_columns(choices))
