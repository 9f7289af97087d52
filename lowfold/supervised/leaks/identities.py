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
LEAST_SHARE = 0.9
"""Of the pairs of rows, in which an identity must hold."""
FIRST_PAIRS = 6
"""Pairs of rows on which every combination is tried."""
FEWEST_PAIRS = 10
MOST_IDENTITIES = 4


def identity_leaks(sample: LeakSample, target: int, known: Collection[str]) -> Iterator[Leak]:
    """Yield the terms of identities among the columns that are not `known` to leak.

    A simulation without noise is an identity too. A ledger differs in that its other columns also
    predict the target, or in that it adds up money.
    """
    values, name = sample.data.truth[sample.at, target], quoted(sample.data.target.names[target])
    free = [i for i, column in enumerate(sample.names) if column not in known]
    if len(free) > MOST_COLUMNS[2]:
        return
    cells = np.column_stack([sample.numbers[:, free], values])
    logs = np.log(np.where(cells > 0, cells, np.nan))
    identities: list[tuple[str, list[int]]] = []
    for how, table in (("adding or subtracting", cells), ("multiplying or dividing", logs)):
        changes = _changes(table)
        while len(identities) < MOST_IDENTITIES and (terms := _find_identity(changes)):
            identities.append((how, terms))
            changes[:, terms] = np.nan
    suspects = {*known, *(sample.names[free[i]] for _, terms in identities for i in terms)}
    redundant = bool(identities) and sample.others_predict(values, suspects)
    for how, terms in identities:
        names = [sample.names[free[i]] for i in terms]
        if redundant or (how.startswith("adding") and _is_ledger(cells[:, terms])):
            for column in names:
                rest = listed(other for other in names if other != column)
                yield Leak(column, f"gives {name} exactly with {rest}, by {how}")


def _changes(table: Floats) -> Floats:
    """Return differences between pairs of rows, in which a constant term cancels.

    The last column is the target, whose typical change becomes one. Shapes: (rows, columns) twice.
    """
    table = np.random.default_rng(0).permutation(table[np.isfinite(table[:, -1])])
    changes = table[1::2] - table[:-1:2]
    changes = changes[changes[:, -1] != 0]
    changes = changes[np.isnan(changes).sum(1).argsort(kind="stable")]
    return np.asarray(changes / np.median(abs(changes[:, -1]))) if len(changes) else changes


def _find_identity(changes: Floats) -> list[int]:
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
        holds = (abs(first[:, terms] @ signs.T - first[:, -1, None, None]) <= TOLERANCE).sum(0)
        for which, signing in np.argwhere(holds >= FIRST_PAIRS - 2):
            misses = abs(changes[:, terms[which]] @ signs[signing] - changes[:, -1])
            misses = misses[np.isfinite(misses)]
            if len(misses) >= FEWEST_PAIRS and (misses <= TOLERANCE).mean() >= LEAST_SHARE:
                return [int(i) for i in terms[which]]
    return []


def _is_ledger(amounts: Floats) -> bool:
    cents = 100 * amounts[np.isfinite(amounts)]
    whole = np.isclose(cents, cents.round(), rtol=1e-9, atol=0.01).all()
    return bool(whole and (cents >= 0).mean() > 0.95 and cents.max() > 10_000)
