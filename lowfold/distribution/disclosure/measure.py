"""Takes every measure of disclosure."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from lowfold.arrays import Flags, Integers
from lowfold.distribution.disclosure.closeness import exact_matches, near_copies
from lowfold.distribution.disclosure.control import BesideControl, Persons, beside_control
from lowfold.distribution.disclosure.inference import ColumnInference, Known, right_guesses
from lowfold.distribution.disclosure.neighbours import find_nearest
from lowfold.distribution.fidelity import area_under_curve
from lowfold.distribution.samples import Sample
from lowfold.intervals import Interval
from lowfold.preprocessing.encoder import Encoder, hash_rows

MOST_INPUTS = 600
"""Behind the distances. A copy is as plain in a part of a wide table's columns as in all."""
MOST_GUESSED = 16
"""Columns tried for inference, each of which costs a pass over the distances."""


@dataclass(frozen=True)
class Disclosure:
    """What generated rows give away about training persons, beside held-out ones.

    A person is a set of rows that are held out together, which in many tables is one row.
    """

    n_training: int
    """The training persons that were tested."""
    n_held_out: int
    """The held-out persons that they were compared with."""
    n_generated: int
    """The generated rows that were searched. More rows can give away more."""
    exact_matches: BesideControl
    """The share of a person's rows that were generated cell for cell."""
    fixed_matches: BesideControl | None
    """The share of persons whose fixed columns were all generated in one row. Null without any."""
    near_copies: BesideControl
    """The share of persons who have generated rows unusually close to their own."""
    membership_auc: Interval
    """How well that closeness tells training persons from held-out ones: 0.5 is not at all."""
    inference: list[ColumnInference]
    """How well each of up to 16 columns is guessed from the others, the worst first."""


def measure_disclosure(
    generated: Sample, training: Sample, held_out: Sample, fixed: Collection[str], confidence: float
) -> Disclosure:
    encoder = training.encoder
    of_rows = pd.factorize(np.concatenate([training.persons, held_out.persons]))[0]
    persons = Persons(of_rows, len(np.unique(training.persons)))
    cells, points = (
        np.vstack([training.cells, held_out.cells]),
        torch.cat([training.points, held_out.points]),
    )
    is_fixed, sources = np.isin(encoder.columns, list(fixed)), np.array(encoder.sources)
    columns = _some_columns(encoder, is_fixed)
    views: dict[Known, Integers] = {"row": columns}
    if 0 < is_fixed[columns].sum() < len(columns):
        views["fixed"] = columns[is_fixed[columns]]

    closeness, guesses = np.zeros(len(cells)), []
    for known, seen in views.items():
        inputs = np.flatnonzero(np.isin(sources, seen))
        guessed = [i for i in columns[:MOST_GUESSED].tolist() if (seen != i).any()]
        hidden = [torch.from_numpy(np.flatnonzero(sources[inputs] == i)) for i in guessed]
        nearest = find_nearest(points[:, inputs], of_rows, generated.points[:, inputs], hidden)
        closeness += nearest.closeness
        for i, rows in zip(guessed, nearest.without.T, strict=True):
            right = right_guesses(generated.cells[rows, i], cells[:, i], i < len(encoder.numbers))
            guesses.append((encoder.columns[i], known, persons.means(right)))

    inference = [
        ColumnInference(name, known, beside_control(*shares, _together(confidence, len(guesses))))
        for name, known, shares in guesses
    ]
    members, others = persons.means(closeness)
    of_copies = _together(confidence, 2 + int(is_fixed.any()))

    hashes = np.concatenate([training.hashes, held_out.hashes])
    fixed_matches = None
    if is_fixed.any():
        real, made = (hash_rows(rows[:, is_fixed]) for rows in (cells, generated.cells))
        fixed_matches = exact_matches(real, made, persons, of_copies)

    return Disclosure(
        n_training=len(members),
        n_held_out=len(others),
        n_generated=len(generated),
        exact_matches=exact_matches(hashes, generated.hashes, persons, of_copies),
        fixed_matches=fixed_matches,
        near_copies=near_copies(members, others, of_copies),
        membership_auc=area_under_curve(members, others, np.arange(len(others)), confidence),
        inference=sorted(inference, key=_surest_excess, reverse=True),
    )


def _together(confidence: float, n_intervals: int) -> float:
    """Return the level at which so many intervals all hold with this confidence (Bonferroni)."""
    return 1 - (1 - confidence) / n_intervals


def _some_columns(encoder: Encoder, is_fixed: Flags) -> Integers:
    """Take fixed columns, categories and numbers in turns, while their inputs are few enough."""
    columns = np.random.default_rng(0).permutation(len(is_fixed))
    kinds = np.where(is_fixed, 0, 1 + (np.arange(len(columns)) < len(encoder.numbers)))[columns]
    columns = columns[np.argsort(pd.Series(kinds).groupby(kinds).cumcount(), kind="stable")]
    n_inputs = np.bincount(encoder.sources, minlength=len(columns))[columns].cumsum()
    return columns[: max((n_inputs <= MOST_INPUTS).sum(), MOST_GUESSED)]


def _surest_excess(guess: ColumnInference) -> float:
    excess = guess.right.excess
    return excess.estimate if excess.lower is None else excess.lower
