"""Two or three columns whose plain sum, difference, product or quotient is the target."""

from collections.abc import Collection, Iterator
from itertools import combinations, product

import numpy as np

from lowfold.arrays import Floats
from lowfold.errors import listed, quoted
from lowfold.supervised.leaks.sample import Leak, LeakSample

MOST_COLUMNS = {2: 150, 3: 30}
"""For each number of terms, the widest table searched. The cost grows with that power."""
TOLERANCE = 0.003
"""What rounding may leave, as a share of the typical difference between two rows' targets."""
MOST_ROUNDING = 0.1
"""The same, for what the last digits of a product's or a quotient's own terms may add to that."""
LEAST_SHARE = 0.9
"""Of the pairs of rows, in which an identity must hold."""
FIRST_PAIRS = 6
"""Pairs of rows on which every combination is tried."""
FEWEST_PAIRS = 10
MOST_IDENTITIES = 4
DIGIT_ROWS = 200
"""Rows whose digits show how a column was rounded."""


def identity_leaks(sample: LeakSample, target: int, known: Collection[str]) -> Iterator[Leak]:
    """Yield the terms of identities among the columns that are not `known` to leak.

    A simulation without noise is an identity too. A ledger differs in that its other columns also
    predict the target, or in that it reckons with money.
    """
    values, name = sample.data.truth[sample.at, target], quoted(sample.data.target.names[target])
    free = [i for i, column in enumerate(sample.names) if column not in known]
    if len(free) > MOST_COLUMNS[2]:
        return
    cells = np.column_stack([sample.numbers[:, free], values])
    logs = np.log(np.where(cells > 0, cells, np.nan))
    identities: list[tuple[str, list[int]]] = []
    with np.errstate(over="ignore"):  # A denormal cell has no precision to speak of.
        rounding = _last_digits(cells) / 2 / np.exp(logs)
    for how, table, errors in (
        ("adding or subtracting", cells, np.zeros_like(cells)),
        ("multiplying or dividing", logs, rounding),
    ):
        changes, slack = _changes(table, errors)
        while len(identities) < MOST_IDENTITIES and (terms := _find_identity(changes, slack)):
            identities.append((how, terms))
            changes[:, terms] = np.nan
    suspects = {*known, *(sample.names[free[i]] for _, terms in identities for i in terms)}
    redundant = bool(identities) and sample.others_predict(values, suspects)
    for how, terms in identities:
        names = [sample.names[free[i]] for i in terms]
        # A quotient of two amounts need not come out even.
        amounts = [terms] if how.startswith("adding") else [[term, -1] for term in terms]
        if redundant or any(_is_ledger(cells[:, columns]) for columns in amounts):
            for column in names:
                rest = listed(other for other in names if other != column)
                yield Leak(column, f"gives {name} exactly with {rest}, by {how}")


def _last_digits(cells: Floats) -> Floats:
    """Return the unit that each column was rounded to, or zero."""
    units = np.zeros(cells.shape[1])
    for unit in 10.0 ** np.arange(-4, 4):
        multiples = cells[:DIGIT_ROWS] / unit
        units[~(abs(multiples - multiples.round()) > 1e-4).any(0)] = unit
    return units


def _changes(table: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """Return differences between pairs of rows, in which a constant cancels, and their errors.

    The last column is the target, whose typical change becomes one. Shapes: (rows, columns) each.
    """
    rows = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(table[:, -1])))
    first, second = rows[1::2], rows[:-1:2]
    changes = table[first] - table[second]
    order = np.isnan(changes).sum(1).argsort(kind="stable")
    order = order[changes[order, -1] != 0]
    unit = np.median(abs(changes[order, -1])) if len(order) else 1.0
    return changes[order] / unit, (errors[first] + errors[second])[order] / unit


def _find_identity(changes: Floats, slack: Floats) -> list[int]:
    if len(changes) < FEWEST_PAIRS:
        return []
    # A column too small to matter would complete any identity of the others.
    usable = np.flatnonzero((abs(changes[:, :-1]) > 3 * TOLERANCE).mean(0) > 1 - LEAST_SHARE)
    for n_terms, most in MOST_COLUMNS.items():
        if not n_terms <= len(usable) <= most:
            continue
        terms = np.array(list(combinations(usable.tolist(), n_terms)))
        signs = np.array(list(product((1.0, -1.0), repeat=n_terms)))
        first = changes[:FIRST_PAIRS]
        allowed = TOLERANCE + slack[:FIRST_PAIRS, terms].sum(2, keepdims=True).clip(
            max=MOST_ROUNDING
        )
        holds = (abs(first[:, terms] @ signs.T - first[:, -1, None, None]) <= allowed).sum(0)
        for which, signing in np.argwhere(holds >= FIRST_PAIRS - 2):
            parts = changes[:, terms[which]]
            limits = TOLERANCE + slack[:, terms[which]].sum(1).clip(max=MOST_ROUNDING)
            misses = abs(parts @ signs[signing] - changes[:, -1]) / limits
            misses = misses[np.isfinite(misses)]
            matter = ((abs(parts) > 3 * limits[:, None]).mean(0) > 1 - LEAST_SHARE).all()
            if matter and len(misses) >= FEWEST_PAIRS and (misses <= 1).mean() >= LEAST_SHARE:
                return [int(i) for i in terms[which]]
    return []


def _is_ledger(amounts: Floats) -> bool:
    cents = 100 * amounts[np.isfinite(amounts)]
    whole = np.isclose(cents, cents.round(), rtol=1e-9, atol=0.01).all()
    return bool(whole and (cents >= 0).mean() > 0.95 and cents.max() > 10_000)
