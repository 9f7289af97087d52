import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.preprocessing.code_columns import find_code_columns, read_code_columns
from lowfold.preprocessing.conventions import find_conventions
from lowfold.preprocessing.encoder import fit_encoder


def arguments(frame, y, groups=None):
    encoder = fit_encoder(frame, (), find_conventions(frame, list(frame)))[0]
    responses = torch.tensor(np.asarray(y, float).reshape(len(frame), -1))
    groups = np.arange(len(frame)) if groups is None else groups
    return encoder, frame, encoder.encode(frame).matrix, responses, groups


def shops(n_rows, n_shops, seed=0):
    random = np.random.default_rng(seed)
    numbers = random.choice(90_000, n_shops, replace=False) + 10_000
    shop, size = random.integers(n_shops, size=n_rows), random.normal(size=n_rows)
    y = random.normal(size=n_shops)[shop] + size + 0.5 * random.normal(size=n_rows)
    age = random.integers(18, 70, n_rows)
    return pd.DataFrame({"shop": numbers[shop], "size": size, "age": age}), y + np.sin(age / 8)


@pytest.mark.parametrize(("n_rows", "n_shops"), [(200, 12), (1000, 60), (8000, 2000)])
def test_codes_are_found_and_the_measurement_beside_them_is_not(n_rows, n_shops):
    assert find_code_columns(*arguments(*shops(n_rows, n_shops))) == ("shop",)


def test_a_code_is_found_among_many_numbered_columns():
    frame, y = shops(600, 30)
    cells = np.c_[np.random.default_rng(1).normal(size=(600, 50)), frame]
    assert find_code_columns(*arguments(pd.DataFrame(cells).add_prefix("x"), y)) == ("x50",)


def test_codes_are_found_for_classes_and_with_empty_cells():
    frame, y = shops(1000, 40)
    frame["shop"] = frame["shop"].mask(frame.index % 9 == 0)
    responses = np.stack([y > 0, y <= 0], axis=1).astype(float)
    responses[::11, 1] = np.nan
    assert find_code_columns(*arguments(frame, responses)) == ("shop",)


@pytest.mark.parametrize(
    "effect",
    [
        lambda x, r: r.normal(size=len(x)),
        lambda x, r: r.standard_t(1.5, len(x)),
        lambda x, r: r.random(len(x)) < 0.03,
        lambda x, r: (x - x.mean()) ** 2,
        lambda x, r: np.sin(2 * np.pi * x / x.max()),
        lambda x, r: np.log1p(x),
        lambda x, r: x > np.median(x),
        lambda x, r: (x == 0) + 0.1 * r.normal(size=len(x)),
        lambda x, r: x**2 * r.normal(size=len(x)),
    ],
)
def test_noise_curves_and_steps_are_not_codes(effect):
    random = np.random.default_rng(0)
    for cells in (
        *(random.integers(top, size=600) for top in (7, 16, 100)),
        random.poisson(3, 600),
    ):
        assert not find_code_columns(*arguments(pd.DataFrame({"x": cells}), effect(cells, random)))


def test_the_slots_of_a_timetable_keep_their_own_effects():
    random = np.random.default_rng(0)
    slot = random.integers(30, size=400)
    frame = pd.DataFrame({"leaves": [f"{6 + i // 3}:{20 * (i % 3):02}" for i in slot]})
    y = random.normal(size=30)[slot] + 0.5 * random.normal(size=400)
    encoder, _ = read_code_columns(*arguments(frame, y))
    assert encoder.encode(frame).matrix[:, -30:].argmax(1).tolist() == slot.tolist()


def test_a_setting_that_other_columns_follow_is_not_a_code():
    random = np.random.default_rng(0)
    speed, wear = random.integers(9, size=3000), random.normal(size=3000)
    frame = pd.DataFrame({"speed": speed, "heat": wear + 0.7 * (speed % 2)})
    assert not find_code_columns(*arguments(frame, wear))


def test_a_number_that_only_names_a_group_is_not_a_code():
    frame, y = shops(600, 100)
    assert not find_code_columns(*arguments(frame, y, pd.factorize(frame["shop"])[0]))


def test_each_code_gets_an_input_and_a_new_one_is_named():
    frame, y = shops(4000, 400)
    plain, *others = arguments(frame, y)
    encoder, [notice] = read_code_columns(plain, *others)
    encoded, n_plain = encoder.encode(frame), len(plain.sources)
    recurs = frame["shop"].duplicated(keep=False)
    assert (notice.code, '"shop"' in notice.message) == ("code_columns", True)
    assert encoder.columns == plain.columns
    assert encoder.sources[n_plain:] == [0] * frame["shop"][recurs].nunique()
    assert encoded.matrix[:, n_plain:].sum(1).tolist() == recurs.tolist()
    assert np.array_equal(encoded.hashes, plain.encode(frame).hashes)
    [unseen] = encoder.unseen(frame[:3].assign(shop=123))
    assert (unseen.code, '"123"' in unseen.message) == ("unseen_category", True)


def test_codes_are_found_beside_a_skewed_column_that_matters_more():
    frame, y = shops(600, 15)
    distance = np.random.default_rng(1).lognormal(3, 1.5, 600)
    y = pd.Series(0.2 * y + np.log(distance)).rank()
    assert find_code_columns(*arguments(frame.assign(distance=distance), y)) == ("shop",)
