"""What holds for any table, tried on seeded tables of awkward columns."""

import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.preprocessing.encoder import Encoder, fit_encoder
from lowfold.storage import pack, unpack

COLUMNS = {
    "normal": lambda r, n: r.normal(size=n),
    "offset": lambda r, n: 1e9 + r.normal(size=n),
    "any_unit": lambda r, n: r.normal(size=n) * 10.0 ** r.integers(-200, 200),
    "heavy": lambda r, n: r.standard_cauchy(n) ** 3,
    "infinite": lambda r, n: r.choice([0.5, 1.5, np.inf, -np.inf], n),
    "constant": lambda r, n: np.full(n, r.normal()),
    "mostly_zero": lambda r, n: r.exponential(size=n) * (r.random(n) < 0.05),
    "count": lambda r, n: pd.array(r.poisson(3, n), "Int64"),
    "flag": lambda r, n: pd.array(r.random(n) < 0.5, "boolean"),
    "word": lambda r, n: pd.array(r.choice(["a", "NA", "1", "1.0", "é", "nan"], n), "string"),
    "code": lambda r, n: pd.array([f"c{i}" for i in r.integers(0, n, n)], "string"),
    "date": lambda r, n: r.integers(-(10**15), 4 * 10**15, n).astype("datetime64[us]"),
}


def table(kinds, random, n_rows):
    frame = pd.DataFrame({f"{k}{i}": COLUMNS[k](random, n_rows) for i, k in enumerate(kinds)})
    gappy = frame.mask(random.random(frame.shape) < random.choice([0, 0, 0.1, 0.9, 1], len(kinds)))
    return gappy.assign(anchor=random.normal(size=n_rows))


@pytest.fixture(scope="module", params=range(40))
def case(request):
    """An encoder, its training rows, and fresh rows with other units, gaps and categories."""
    random = np.random.default_rng(request.param)
    kinds = random.choice(list(COLUMNS), random.integers(1, 10))
    known = table(kinds, random, random.choice([2, 5, 20, 200]))
    return fit_encoder(known)[0], known, table(kinds, random, 6)


def test_every_input_is_finite_and_has_a_source(case):
    encoder, known, fresh = case
    for frame in (known, fresh):
        matrix = encoder.encode(frame).matrix
        assert matrix.shape == (len(frame), len(encoder.sources))
        assert matrix.isfinite().all()


def test_a_row_is_encoded_the_same_alone_and_in_a_batch(case):
    encoder, _, fresh = case
    whole = encoder.encode(fresh, torch.float64)
    for i in range(len(fresh)):
        [alone] = encoder.batches(fresh.iloc[[i]])
        torch.testing.assert_close(alone.matrix[0], whole.matrix[i])
        assert alone.hashes[0] == whole.hashes[i]


def test_the_order_of_columns_and_further_columns_change_nothing(case):
    encoder, _, fresh = case
    other = fresh[fresh.columns[::-1]].assign(remark="checked")
    assert torch.equal(encoder.encode(other).matrix, encoder.encode(fresh).matrix)


def test_a_stored_encoder_encodes_alike(case):
    encoder, _, fresh = case
    again = unpack(Encoder, *pack(encoder))
    assert torch.equal(again.encode(fresh).matrix, encoder.encode(fresh).matrix)


def test_training_rows_raise_no_warning_and_are_left_unchanged(case):
    encoder, known, _ = case
    before = known.copy()
    encoder.encode(known)
    assert encoder.unseen(known) == []
    pd.testing.assert_frame_equal(known, before)
