"""Training persons beside held-out ones, who are the control of every measure."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lowfold.arrays import Flags, Floats, Integers
from lowfold.intervals import Averager, Interval

MOST_ROWS = 2000
"""Of each kind of person. More would narrow the intervals little, as so many are held out."""
ROWS_A_PERSON = 20
"""So many of a person's rows are always tested, and more where persons are few."""
SPREAD_TRIALS = 4
"""Persons whose shares vary little count as at most so many trials each."""


@dataclass(frozen=True)
class BesideControl:
    """How often something befalls the persons that the generator learnt from, and others."""

    training: float
    """The share among training persons."""
    held_out: float
    """The share among held-out persons, which anybody like them could expect."""
    excess: Interval
    """The first less the second: the risk that comes of being in the training rows."""


@dataclass(frozen=True)
class Persons:
    """Whose each tested row is. The training persons and their rows come first."""

    of_rows: Integers
    n_training: int

    def means(self, values: Floats | Flags) -> tuple[Floats, Floats]:
        """Average each person's rows. Returns the training persons', and the held-out ones'."""
        means = np.bincount(self.of_rows, values) / np.bincount(self.of_rows)
        return means[: self.n_training], means[self.n_training :]


def beside_control(training: Floats, held_out: Floats, confidence: float) -> BesideControl:
    """Compare two means of persons' shares, by Newcombe's sum of their own intervals' arms."""
    first, second = (
        Averager(np.ones(len(shares)), np.arange(len(shares)), confidence).proportion(
            shares, len(shares) * SPREAD_TRIALS if shares.std() else len(shares), trust_spread=False
        )
        for shares in (training, held_out)
    )
    excess, lower, upper = first.estimate - second.estimate, None, None
    if not (
        first.lower is None or first.upper is None or second.lower is None or second.upper is None
    ):
        lower = excess - math.hypot(first.estimate - first.lower, second.upper - second.estimate)
        upper = excess + math.hypot(first.upper - first.estimate, second.estimate - second.lower)
    return BesideControl(first.estimate, second.estimate, Interval(excess, lower, upper))


def tested_rows(
    persons: Integers, training: Integers, held_out: Integers, most: int = MOST_ROWS
) -> tuple[Integers, Integers]:
    """Choose whole persons of each kind, from rows that are in a random order.

    Both kinds keep as many rows a person, or else one kind's means would vary more.
    """
    a_person = max(most // len(np.unique(persons[held_out])), ROWS_A_PERSON)

    def some(rows: Integers) -> Integers:
        turns = np.random.default_rng(0).permutation(persons.max() + 1)[persons[rows]]
        is_kept = pd.Series(turns).groupby(turns).cumcount().to_numpy() < a_person
        rows, turns = rows[is_kept], turns[is_kept]
        return rows.compress(turns <= np.sort(turns)[:most][-1])

    return some(training), some(held_out)
