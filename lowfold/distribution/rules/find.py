"""Finds a table's rules, and settles which rule gives each column."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lowfold.arrays import Integers
from lowfold.distribution.rules.assembly import assemble, bound_columns, sources
from lowfold.distribution.rules.bands import Bands, find_bands
from lowfold.distribution.rules.calendar import find_calendars
from lowfold.distribution.rules.codes import Codes, find_codes
from lowfold.distribution.rules.constants import Constants
from lowfold.distribution.rules.dependencies import find_dependencies
from lowfold.distribution.rules.domains import domain_of
from lowfold.distribution.rules.flat import subspace_columns
from lowfold.distribution.rules.formula_fit import Formula
from lowfold.distribution.rules.formulas import Identity, Product
from lowfold.distribution.rules.gaps import EmptyTogether, GapPattern, find_gaps
from lowfold.distribution.rules.lookups import Lookup, key_order, lookups_of
from lowfold.distribution.rules.one_hot import OneHot, find_one_hots
from lowfold.distribution.rules.order_search import find_orders
from lowfold.distribution.rules.orders import Order, affordable, order_of
from lowfold.distribution.rules.protocol import Rule
from lowfold.distribution.rules.relations import Choices, choose_formulas, find_relations
from lowfold.distribution.rules.ruleset import Rules
from lowfold.distribution.rules.survey import Survey

MOST_SUMS_IN_A_SUBSPACE = 64
"""Up to so many columns in a subspace may be a few amounts and their plain sums."""


def find_rules(cells: pd.DataFrame, groups: Integers) -> Rules:
    """Return the rules that hold in every row beyond chance. Each group's evidence counts once."""
    survey = Survey(cells, groups)
    names = list(survey.cells)
    is_flat, in_subspace = subspace_columns(survey)
    one_hots = list(find_one_hots(survey))
    for group in one_hots:
        survey.add_category(group.name, group.category(survey.cells))
    flags = {name for group in one_hots for name in group.columns}
    ordinary = [n for n in survey.texts + survey.numbers if n not in in_subspace and n not in flags]
    calendars = find_calendars(survey, ordinary)
    dated = {rule.column: rule.date for rule in calendars}

    def of_one_date(*columns: str) -> bool:
        return len({dated.get(name, name) for name in columns}) == 1

    dependencies = [pair for pair in find_dependencies(survey, ordinary) if not of_one_date(*pair)]

    relations = [
        # A date is not put together from its own parts, most of whose combinations are no date.
        [f for f in some if all(dated.get(name) != f.column for name in f.parts)]
        for some in _relations(survey, one_hots, in_subspace, is_flat)
        if not of_one_date(some[0].column, *some[0].parts)
    ]
    relations = [some for some in relations if some]
    related = {name for some in relations for name in (some[0].column, *some[0].parts)}
    looked_up = {name for key, name in dependencies if key not in related}
    formulas = list(choose_formulas(relations, flags | looked_up | set(dated)))
    derived = {formula.column for formula in formulas}

    dependencies = [pair for pair in dependencies if derived.isdisjoint(pair)]
    lookups = list(lookups_of(survey, dependencies))
    derived |= {name for lookup in lookups for name in lookup.gives}
    keys = {lookup.key: key_order(survey, lookup.key, dependencies) for lookup in lookups}
    ordinary = [name for name in ordinary if name not in dated]
    codes = list(find_codes(survey, [name for name in ordinary if name not in derived], keys))
    rules: list[Rule] = [*one_hots, *lookups, *codes]
    taken = {name for rule in rules for name in (*rule.needs, *rule.gives)}
    rules += _formula_rules(survey, formulas, taken)
    for calendar in calendars:
        given = {name for rule in rules for name in rule.gives} | sources([calendar.date], rules)
        rules.append(replace(calendar, is_derived=False) if calendar.column in given else calendar)
    rules += _band_rules(survey, ordinary, rules)
    rules += _order_rules(survey, ordinary, rules, formulas)
    if survey.constants:
        rules.append(Constants(tuple(survey.constants)))

    bound, parts = bound_columns(rules), {formula.column: formula.parts for formula in formulas}
    gaps = find_gaps(survey, [n for n in names if n in bound or n not in in_subspace], bound, parts)
    patterns = {n: g.pattern for g in gaps if isinstance(g, EmptyTogether) for n in g.columns}
    for i, rule in enumerate(rules):
        if isinstance(rule, Identity):
            rules[i] = _with_zeros(survey, rule, patterns, rules)
    return assemble(survey, names, rules, gaps)


def _relations(
    survey: Survey, one_hots: Sequence[OneHot], in_subspace: set[str], is_flat: bool
) -> list[Choices]:
    """A large subspace is searched apart, or its many relations would use up the search."""
    apart = in_subspace if len(in_subspace) > MOST_SUMS_IN_A_SUBSPACE else set()
    skipped = apart.union(group.columns[0] for group in one_hots if group.is_exact)
    return [
        *find_relations(
            survey, [n for n in survey.numbers if n not in skipped], in_subspace, is_flat
        ),
        *find_relations(survey, [n for n in survey.numbers if n in apart], in_subspace, is_flat),
    ]


def _formula_rules(
    survey: Survey, formulas: Sequence[Formula], taken: Collection[str]
) -> Iterator[Rule]:
    for formula in formulas:
        column, parts = formula.column, formula.parts
        domain = domain_of(survey, column, len(formulas))
        if formula.is_product:
            yield Product(column, parts, tuple(map(int, formula.weights)), formula.constant, domain)
            continue
        others = {
            n for other in formulas if other is not formula for n in (other.column, *other.parts)
        }
        are_shares = (
            len(parts) > 1
            and set(formula.weights) == {-1}
            and not any(name in taken or name in others for name in parts)
            and all(np.nanmin(survey.cells[name]) >= 0 for name in (column, *parts))
        )
        yield Identity(
            column,
            parts,
            formula.weights,
            formula.constant,
            domain,
            formula.tolerance,
            formula.is_rounded,
            tuple(name for name in (column, *parts) if survey.types[name] == "datetime"),
            tuple(domain_of(survey, name) for name in parts),
            are_shares,
        )


def _band_rules(survey: Survey, ordinary: Sequence[str], rules: Sequence[Rule]) -> list[Bands]:
    given = {name for rule in rules for name in rule.gives}
    listed = {name for rule in rules if isinstance(rule, Codes | Lookup) for name in rule.gives}
    skipped = {*listed, *survey.binary}
    numbers = [n for n in ordinary if n not in skipped and survey.types[n] != "category"]
    found: dict[str, Bands] = {}
    for rule in find_bands(survey, [name for name in ordinary if name not in given], numbers):
        if rule.column not in {*found, *sources([rule.number], [*rules, *found.values()])}:
            found[rule.column] = rule
    return list(found.values())


def _order_rules(
    survey: Survey, ordinary: Sequence[str], rules: Sequence[Rule], formulas: Sequence[Formula]
) -> list[Order]:
    copies = [f.column for f in formulas if f.weights == (1,) and not f.constant]
    skipped = {*survey.binary, *copies}
    names = [n for n in ordinary if survey.types[n] != "category" and n not in skipped]
    implied = {
        (part, formula.column)
        for formula in formulas
        if not formula.is_product and min(*formula.weights, formula.constant) >= 0
        for part, weight in zip(formula.parts, formula.weights, strict=True)
        if weight == 1 and all(np.nanmin(survey.cells[n]) >= 0 for n in formula.parts if n != part)
    }
    fixed = {name for rule in rules for name in rule.gives}
    fixed |= {rule.key for rule in rules if isinstance(rule, Lookup)}
    lower = find_orders(survey, names, implied)
    orders: list[Order] = []
    for column, below in lower.items():
        may_derive = column not in fixed and column not in sources(below, [*rules, *orders])
        domain = domain_of(survey, column, len(lower)) if may_derive else None
        orders.append(order_of(survey, column, below, domain))
    return affordable(survey, orders)


def _with_zeros(
    survey: Survey, rule: Identity, patterns: Mapping[str, GapPattern], rules: Sequence[Rule]
) -> Identity:
    """Keep a sum in rows with an empty part too, where the table counts that as zero."""
    gappy = [name for name in rule.parts if name in patterns]
    causes = [name for part in gappy for name in patterns[part].needs]
    if not gappy or rule.are_shares or rule.column in sources(causes, rules):
        return rule
    parts, cells = survey.matrix(rule.parts, slice(None)), survey.cells[rule.column]
    misfits = np.abs(np.nan_to_num(parts) @ rule.weights + rule.constant - cells)
    partial = np.isnan(parts).any(1) & ~np.isnan(cells)
    if partial.any() and misfits[partial].max() <= rule.tolerance:
        return replace(rule, zero_if_empty=tuple((name, patterns[name]) for name in gappy))
    return rule
