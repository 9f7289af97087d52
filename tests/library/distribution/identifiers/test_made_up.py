import re

import numpy as np
import pandas as pd
import pytest

from lowfold.distribution.identifiers.find import find_identifiers
from lowfold.distribution.identifiers.made_up import Identifiers
from lowfold.distribution.identifiers.unused import RealValues
from lowfold.storage import pack, unpack
from tests.library.distribution.identifiers.columns import identifying

KINDS = identifying(1000)


def imitated(**columns):
    return find_identifiers(pd.DataFrame(columns), list(columns)).identifiers


@pytest.mark.parametrize("kind", KINDS)
def test_made_up_values_have_the_shape_and_none_of_the_real_ones(kind):
    real, pattern = pd.Series(KINDS[kind][0]), KINDS[kind][1]
    description, weights = pack(imitated(a=real))
    cells = unpack(Identifiers, description, weights).cells(0, 20_000, 3).a
    made = cells.dropna()
    assert cells.dtype.kind == real.dtype.kind
    assert cells.isna().mean() == pytest.approx(real.isna().mean(), abs=0.002)
    assert all(re.fullmatch(pattern, str(value)) for value in made.tolist())
    assert made.is_unique and not set(made.tolist()) & set(real.tolist())
    if kind != "row id":
        parts = {part for cell in real.dropna() for part in re.findall(r"\w{5,}", str(cell))}
        assert {part for part in parts if part in description} <= {"Street", "example", "https"}


@pytest.mark.parametrize("taken", [range(100, 400), range(100, 1000, 7), range(100, 1000)])
def test_every_value_that_a_shape_can_give_is_unused(taken):
    shape = RealValues(f"A-{k}" for k in taken).unused(("a", "123456789", *["0123456789"] * 2))
    assert bool(shape.count) == (len(taken) < 900)
    if shape.count:
        values = shape.values(np.arange(shape.count), np.random.default_rng(0))
        assert len(set(values)) == shape.count and not {int(v[1:]) for v in values} & set(taken)


def test_dense_phones_in_the_reserved_range_are_avoided_however_they_are_spelt():
    numbers = np.random.default_rng(0).choice(10**7, 20_000, replace=False) + 5_550_000_000
    cells = imitated(home_phone=numbers[::2], fax=[f"+1 {k}" for k in numbers[1::2]]).cells(
        0, 50_000, 0
    )
    made = {*cells.home_phone.tolist(), *(int(fax[3:]) for fax in cells.fax)}
    assert len(made) > 50_000 and not made & set(numbers.tolist())


def test_a_full_range_gives_way_to_a_longer_one():
    cells = imitated(a=[f"P{k:03d}" for k in range(1000)]).cells(0, 900, 0).a
    assert cells.is_unique and cells.str.fullmatch(r"P\d{4}").all()


def test_a_model_rules_out_few_guesses_at_random_numbers():
    real = np.random.default_rng(0).choice(900_000, 2000, replace=False) + 100_000
    (shape,) = imitated(a=real).columns[0].shapes
    assert 900_000 / 20 < shape.count <= 900_000 / 16


def test_a_stream_can_be_cut_anywhere_and_differs_by_seed():
    identifiers = imitated(a=KINDS["name"][0], b=KINDS["phone with gaps"][0], c=KINDS["uuid"][0])
    whole = identifiers.cells(0, 3000, 7)
    pieces = pd.concat([identifiers.cells(0, 1234, 7), identifiers.cells(1234, 1766, 7)])
    pd.testing.assert_frame_equal(pieces.reset_index(drop=True), whole)
    assert not identifiers.cells(0, 3000, 8).c.isin(whole.c).any()
    assert identifiers.cells(10**9, 5, 7).c.is_unique and identifiers.cells(5, 0, 7).shape == (0, 3)


def test_columns_that_are_empty_together_stay_so():
    given, family = (pd.Series(KINDS["name"][0]).str.split().str[i][:200] for i in (0, 1))
    empty = np.arange(200) % 4 == 0
    cells = imitated(first_name=given.mask(empty), surname=family.mask(empty)).cells(0, 2000, 0)
    assert cells.first_name.isna().equals(cells.surname.isna()) and cells.surname.hasnans


def test_one_person_with_an_odd_name_leaves_no_trace():
    usual = KINDS["name"][0][:100]
    odd = "Xi d'Arc-Ø'Quux III, Jr. ☂"
    assert not any("☂" in shape.slots for shape in imitated(a=[*usual, odd]).columns[0].shapes)


@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_the_longest_numbers_stay_exact(dtype):
    most = 2**63 - 1 if dtype is np.int64 else 9 * 10**15
    real = np.random.default_rng(0).integers(-most, most, 500).astype(dtype)
    cells = imitated(a=real).cells(0, 5000, 0).a
    assert cells.is_unique and not cells.isin(real).any() and cells.min() < 0 < cells.max()
