"""Each measure catches a generator that copies, and passes one that draws from the truth."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from benchmarks import disclosure as sources
from lowfold.distribution.disclosure.control import beside_control
from lowfold.distribution.disclosure.control import tested_rows as choose_rows
from lowfold.distribution.disclosure.inference import right_guesses
from lowfold.distribution.disclosure.measure import measure_disclosure
from lowfold.distribution.report import copying_notices
from lowfold.distribution.samples import Sample
from tests.library.tables import codes

EVERY_WARNING = {"near_copies", "membership_disclosed", "attribute_disclosed"}


@cache
def table(repeated=False):
    return sources.training_table(1400, 0, repeated=repeated)


def warnings(report):
    return set(codes(copying_notices(report)))


@pytest.mark.parametrize("repeated", [False, True])
def test_fresh_rows_pass_every_measure(repeated):
    report = sources.measured(table(repeated), sources.fresh)
    measured = report.disclosure
    for chance in (report.detection_auc, report.copied_share, measured.membership_auc):
        assert chance.lower < 0.5 < chance.upper
    for shares in (measured.exact_matches, measured.near_copies, measured.inference[0].right):
        assert shares.excess.lower < 0 < shares.excess.upper
    assert not warnings(report) and not report.detected_columns


@pytest.mark.parametrize(("source", "exact"), [(sources.copies, 1), (sources.noisy_copies, 0)])
def test_every_measure_catches_copies_with_or_without_noise(source, exact):
    report = sources.measured(table(), source)
    measured = report.disclosure
    assert measured.exact_matches.excess.estimate == pytest.approx(exact, abs=0.01)
    assert report.copied_share.lower > 0.7 and measured.membership_auc.lower > 0.8
    assert measured.near_copies.excess.lower > 0.1
    assert measured.inference[0].right.excess.lower > 0.2
    assert warnings(report) == EVERY_WARNING


def test_copies_of_a_tenth_of_the_rows_are_caught_though_the_averages_hardly_move():
    report = sources.measured(table(), sources.some_copies)
    assert report.disclosure.near_copies.excess.estimate == pytest.approx(0.1, abs=0.03)
    assert report.disclosure.membership_auc.estimate < 0.6 and "near_copies" in warnings(report)


def test_real_persons_with_new_visits_are_caught_by_their_fixed_columns():
    report = sources.measured(table(repeated=True), sources.new_visits)
    measured, worst = report.disclosure, report.disclosure.inference[0]
    assert measured.n_held_out < 40 and measured.exact_matches.training == 0
    assert measured.fixed_matches.excess.lower > 0.8 and measured.membership_auc.lower > 0.8
    assert worst.known == "fixed" and worst.column in table(repeated=True).fixed
    assert warnings(report) == EVERY_WARNING


def test_an_honest_generator_is_rarely_accused_over_all_the_columns():
    base, random, accused = table(), np.random.default_rng(0), []
    for _ in range(60):
        samples = [
            Sample(base.encoder, sources.people(n, random), first + np.arange(n))
            for first, n in ((0, 300), (0, 150), (150, 60))
        ]
        # Alone, each of six columns would be accused in about one run of ten at this confidence.
        accused.append(measure_disclosure(*samples, (), 0.7).inference[0].right.excess.lower > 0)
    assert np.mean(accused) < 0.15


def test_one_held_out_person_gives_no_interval_and_no_verdict():
    base = table()
    groups = np.where(np.isin(np.arange(len(base.cells)), base.test), base.test[0], base.groups)
    report = sources.measured(replace(base, groups=groups, learn=base.learn[:200]), sources.fresh)
    measured = report.disclosure
    intervals = report.detection_auc, measured.membership_auc, measured.near_copies.excess
    assert [interval.lower for interval in intervals] == [None] * 3


def test_both_kinds_of_person_are_tested_whole_and_on_as_many_rows():
    persons = np.random.default_rng(0).permutation(np.arange(1000).repeat(50))
    parts = np.flatnonzero(persons >= 200), np.flatnonzero(persons < 200)
    for rows in choose_rows(persons, *parts):
        assert len(rows) == 2000 and set(np.unique(persons[rows], return_counts=True)[1]) == {20}


def test_nobody_among_a_few_held_out_persons_proves_little():
    few, many = (beside_control(np.arange(100) < 10, np.zeros(n), 0.95) for n in (10, 1000))
    assert few.excess.lower < 0 < many.excess.lower


def test_a_guess_is_right_if_it_is_near_in_rank_and_empty_only_for_empty():
    truth = np.concatenate([np.zeros(40), np.arange(1, 59), [np.nan, np.nan]])
    guessed = truth.copy()
    guessed[[0, 50, 60, 97, 98]] = 1, 13, 40, np.nan, 58
    assert np.flatnonzero(~right_guesses(guessed, truth, True)).tolist() == [0, 60, 97, 98]
    assert not right_guesses(guessed, truth, False)[50]
