"""Flags of which exactly one, or at most one, is set. They are learnt as one category."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import compress, groupby, product

import numpy as np
from scipy import special

from lowfold.arrays import Flags, Floats, Integers
from lowfold.distribution.rules.cells import is_empty
from lowfold.distribution.rules.codes import as_column, as_table
from lowfold.distribution.rules.protocol import Cells, Column, Rule, RuleDescription, Values
from lowfold.distribution.rules.survey import Survey, is_convincing
from lowfold.errors import listed
from lowfold.preprocessing.categories import MOST_FLAGS
from lowfold.spelling import BOOLEANS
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
    words: tuple[tuple[str, ...], ...] = ()
    """For each column that is text, how it spells no and yes."""

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def gives(self) -> tuple[str, ...]:
        return self.columns

    def category(self, cells: Cells) -> Column:
        at = np.full(len(cells[self.columns[0]]), len(self.columns))
        for name in self.columns:
            at[is_empty(cells[name])] = -1
        for i, (name, words) in enumerate(self._spellings):
            at[_is_set(cells[name], words)] = i
        return np.array([*map(str, range(len(self.columns) + 1)), ""], dtype=object).take(at)

    def free(self, cells: Cells) -> None:
        cells[self.name] = self.category(cells)
        for name in self.columns:
            del cells[name]

    def restore(self, cells: Values) -> None:
        at = cells[self.name].recoded({str(i): i for i in range(len(self.columns))}, -1)
        for i, (name, words) in enumerate(self._spellings):
            table = as_table(as_column(words or (0.0, 1.0)))
            cells[name] = at.op("Equal", i).cast(np.int64).look_up(table)

    def levels(self) -> dict[str, tuple[str, ...]]:
        return {name: words for name, words in self._spellings if words}

    @property
    def _spellings(self) -> Iterator[tuple[str, tuple[str, ...]]]:
        return zip(self.columns, self.words or [()] * len(self.columns), strict=True)

    def describe(self) -> list[RuleDescription]:
        text = f"{'Exactly' if self.is_exact else 'At most'} one of {listed(self.columns)} is set."
        return [RuleDescription("one_hot", list(self.columns), text)]


class _Flags:
    """The columns of zeros and ones or of no and yes, and which of them no group has taken."""

    def __init__(self, survey: Survey) -> None:
        self.words = {n: words for n in survey.texts if (words := _words(survey, n))}
        self.survey, self.names = survey, [*survey.binary, *self.words]
        self.set = np.zeros((len(self.names), len(survey.groups)), np.bool_)
        for flags, name in zip(self.set, self.names, strict=True):
            flags[:] = _is_set(survey.cells[name], self.words.get(name, ()))
        self.counts = self.set.sum(1)
        self.left = np.ones(len(self.names), np.bool_)

    def known(self, members: Sequence[int]) -> Flags:
        gappy = [self.names[i] for i in members if self.names[i] in self.survey.gappy]
        empty = [is_empty(self.survey.cells[name]) for name in gappy]
        return ~reduce(np.logical_or, empty, np.zeros(self.set.shape[1], np.bool_))

    def is_exact(self, members: Sequence[int]) -> bool:
        return bool(self.set[members][:, self.known(members)].any(0).all())

    def counted(self, members: Sequence[int]) -> tuple[Integers, int]:
        """Return each column's rows, and all rows, with a group's repeats counted once."""
        some = self.set[members]
        rows = self.known(members) & self.survey.independent(some.argmax(0), some.max(0))
        return some[:, rows].sum(1), int(rows.sum())

    def is_convincing(self, members: Sequence[int], n_chosen: int) -> bool:
        """Whether they beat chance, where so many of them were picked from all the flags."""
        counts, n_rows = self.counted(members)
        surprise = _missing(counts, counts.cumsum() - counts, n_rows).sum()
        return is_convincing(surprise - (n_chosen - 1) * np.log(len(self.names)), len(self.names))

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

    def belonging(self, members: Sequence[int]) -> list[int]:
        """Keep the columns that would not have missed the others' rows by chance."""
        counts, n_rows = self.counted(members)
        surprises = _missing(counts, counts.sum() - counts, n_rows)
        is_shown = [is_convincing(surprise, len(self.names)) for surprise in surprises]
        return list(compress(members, is_shown))

    def grown(self, members: list[int]) -> list[int]:
        """Add any other column that belongs with these."""
        is_apart = self.left & ~self.set[:, self.set[members].any(0)].any(1)
        for i in sorted(np.flatnonzero(is_apart), key=lambda i: -self.counts[i])[:MOST_FLAGS]:
            more = [*members, int(i)]
            if self.exclusive(more, False) == more and i in self.belonging(more):
                members = more
        return members


def _words(survey: Survey, name: str) -> tuple[str, ...]:
    """Return a column's no and yes, if it has nothing else."""
    if survey.cells[name][0].lower() not in ("", *BOOLEANS):
        return ()
    levels = survey.tally(name).values.tolist()
    words = {BOOLEANS.index(w.lower()) % 2: w for w in levels if w.lower() in BOOLEANS}
    return (words[0], words[1]) if len(words) == len(levels) == 2 else ()


def _is_set(cells: Column, words: Sequence[str]) -> Flags:
    return np.asarray(cells == (words[1] if words else 1))


def _missing(counts: Integers, taken: Integers, n_rows: int) -> Floats:
    """Return how unlikely so many rows are to miss those taken: minus the log of the chance."""
    ways = special.gammaln(1 + np.array([n_rows - counts, n_rows - taken, n_rows - taken - counts]))
    return np.asarray(special.gammaln(n_rows + 1) - ways[0] - ways[1] + ways[2])


def find_one_hots(survey: Survey) -> Iterator[OneHot]:
    if len((flags := _Flags(survey)).names) < 2:
        return
    searches = (flags.named_alike, flags.side_by_side, flags.scattered)
    for exact, search in product((True, False), searches):
        for members in search():
            if len(members) < 2 or (exact and not flags.is_exact(members)):
                continue
            if not exact and search != flags.named_alike:
                members = flags.belonging(members)
            n_chosen = len(members) if search == flags.scattered else 2
            if len(members) < 2 or not flags.is_convincing(members, n_chosen):
                continue
            members = members if exact else flags.grown(members)
            flags.left[members] = False
            names = tuple(flags.names[i] for i in sorted(members))
            name = survey.new_name(f"one of {', '.join(names[:3])}{'…' * (len(names) > 3)}")
            words = tuple(flags.words.get(n, ()) for n in names)
            yield OneHot(name, names, flags.is_exact(members), words)
