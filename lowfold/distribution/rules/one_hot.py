"""Flags of which exactly one, or at most one, is set. They are learnt as one category."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from scipy import special

from lowfold.arrays import Flags, Floats
from lowfold.distribution.rules.protocol import Cells, Column, Rule, RuleDescription, Values
from lowfold.distribution.rules.survey import Survey, is_convincing
from lowfold.errors import listed
from lowfold.preprocessing.categories import MOST_FLAGS
from lowfold.storage import stored

MOST_SCATTERED, SCREEN_ROWS = 2048, 1024
"""The commonest flags, among which groups that are not side by side are sought, in so many rows."""
MOST_FAILURES = 64


@stored("one_hot_rule")
class OneHot(Rule):
    name: str
    """The category. Its levels are the columns' positions, and one more for none of them."""
    columns: tuple[str, ...]
    is_exact: bool

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def gives(self) -> tuple[str, ...]:
        return self.columns

    def category(self, cells: Cells) -> Column:
        at = np.full(len(cells[self.columns[0]]), len(self.columns))
        for name in self.columns:
            at[np.isnan(cells[name])] = -1
        for i, name in enumerate(self.columns):
            at[cells[name] == 1] = i
        return np.array([*map(str, range(len(self.columns) + 1)), ""], dtype=object)[at]

    def free(self, cells: Cells) -> None:
        cells[self.name] = self.category(cells)
        for name in self.columns:
            del cells[name]

    def restore(self, cells: Values) -> None:
        at = cells[self.name].recoded({str(i): i for i in range(len(self.columns))}, -1)
        for i, name in enumerate(self.columns):
            cells[name] = at.op("Equal", i).cast(np.float64)

    def describe(self) -> list[RuleDescription]:
        text = f"{'Exactly' if self.is_exact else 'At most'} one of {listed(self.columns)} is set."
        return [RuleDescription("one_hot", list(self.columns), text)]


class _Flags:
    """The columns of zeros and ones, and which of them no group has taken."""

    def __init__(self, survey: Survey) -> None:
        self.survey, self.names = survey, survey.binary
        self.set = np.array([survey.cells[name] == 1 for name in self.names])
        self.counts = self.set.sum(1)
        self.left = np.ones(len(self.names), np.bool_)

    def known(self, members: Sequence[int]) -> Flags:
        gappy = [self.names[i] for i in members if self.names[i] in self.survey.gappy]
        empty = [np.isnan(self.survey.cells[name]) for name in gappy]
        return ~np.any([np.zeros(self.set.shape[1], np.bool_), *empty], axis=0)

    def is_exact(self, members: Sequence[int]) -> bool:
        return bool(self.set[members].any(0)[self.known(members)].all())

    def surprises(self, members: Sequence[int]) -> Floats:
        """Return how unlikely each column is to miss all the rows of those before it."""
        some = self.set[members]
        rows = self.known(members) & self.survey.independent(some.argmax(0), some.any(0))
        counts, n_rows = some[:, rows].sum(1), rows.sum()
        free = n_rows - (counts.cumsum() - counts)
        ways = special.gammaln(
            np.array([[n_rows + 0 * free, n_rows - counts], [free, free - counts]]) + 1
        )
        return np.asarray(ways[0, 0] - ways[0, 1] - ways[1, 0] + ways[1, 1])

    def exclusive(self, candidates: Sequence[int], skipping: bool) -> list[int]:
        """Take columns in turn while they share no row. A clash is skipped, or ends the run."""
        members, taken = [], np.zeros(self.set.shape[1], np.bool_)
        for i in candidates:
            if self.left[i] and not (taken & self.set[i]).any():
                members.append(i)
                taken |= self.set[i]
            elif not skipping:
                break
        return members

    def named_alike(self) -> Iterator[list[int]]:
        """Yield the columns of each stem, as in colour_red and colour_blue."""
        for pattern in (r"[_=:. ].*", r"[_=:. ][^_=:. ]*$"):
            stems = [re.sub(pattern, "", name) for name in self.names]
            for _, run in groupby(
                sorted(range(len(stems)), key=stems.__getitem__), stems.__getitem__
            ):
                if len(members := list(run)) > 1 and self.exclusive(members, False) == members:
                    yield members

    def side_by_side(self) -> Iterator[list[int]]:
        for start in range(len(self.names)):
            yield self.exclusive(range(start, len(self.names)), False)

    def scattered(self) -> Iterator[list[int]]:
        order = np.flatnonzero(self.left)
        order = order[np.argsort(-self.counts[order], kind="stable")[:MOST_SCATTERED]]
        sample = self.set[np.ix_(order, self.survey.sample[:SCREEN_ROWS])].astype(np.float32)
        apart, counts = np.triu(sample @ sample.T == 0, 1), self.counts[order]
        promise = counts * (apart * counts).max(1, initial=0)
        n_failures = 0
        for first in np.argsort(-promise, kind="stable")[: np.count_nonzero(promise)]:
            members, is_open = [first], apart[first] & self.left[order] & self.left[order[first]]
            while is_open.any() and len(members) < MOST_FLAGS:
                members.append(is_open.argmax())
                is_open = is_open & apart[members[-1]]
            yield self.exclusive(order[members].tolist(), True)
            if (n_failures := n_failures + self.left[order[first]]) > MOST_FAILURES:
                return

    def beyond_chance(self, members: list[int]) -> list[int]:
        """Keep the columns whose own rows show that they belong, the commonest first."""
        members = sorted(members, key=lambda i: -self.counts[i])
        surprises = self.surprises(members)[1:]
        n_pairs = len(self.names) ** 2
        if not len(surprises) or not is_convincing(surprises.max(), n_pairs):
            return []
        return members[:1] + [
            i
            for i, s in zip(members[1:], surprises, strict=True)
            if is_convincing(s, len(self.names))
        ]


def find_one_hots(survey: Survey) -> Iterator[OneHot]:
    if len(survey.binary) < 2:
        return
    flags = _Flags(survey)
    n_flags = len(flags.names)
    searches = (flags.named_alike, flags.side_by_side, flags.scattered)
    for exact, search in [(exact, search) for exact in (True, False) for search in searches]:
        for members in search():
            if len(members) < 2 or (exact and not flags.is_exact(members)):
                continue
            if exact or search == flags.named_alike:
                n_choices = len(members) if search == flags.scattered else 2
                if not is_convincing(
                    flags.surprises(members).sum() - (n_choices - 1) * np.log(n_flags), n_flags
                ):
                    continue
            elif len(members := flags.beyond_chance(members)) < 2:
                continue
            flags.left[members] = False
            names = tuple(flags.names[i] for i in sorted(members))
            name = survey.new_name(f"one of {', '.join(names[:3])}{'…' * (len(names) > 3)}")
            yield OneHot(name, names, flags.is_exact(members))
