import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.errors import InvalidInput
from lowfold.preprocessing.encoder import fit_encoder, hash_rows
from tests.library.tables import codes, spectra, wavy


def encoded(frame, fresh=None):
    return fit_encoder(frame)[0].encode(frame if fresh is None else fresh).matrix


def test_numbers_written_differently_are_one_category():
    known = pd.DataFrame({"code": ["1", "2", "x"] * 5})
    rows = encoded(known, pd.DataFrame({"code": pd.Series(["1", "1.0", 1, 1.0], dtype=object)}))
    assert rows.tolist() == [[1, 0, 0]] * 4


def test_codes_that_training_tells_apart_stay_apart():
    known = pd.DataFrame({"code": ["01", "1", "1.10", "1.1"] * 5})
    assert len(encoded(known).unique(dim=0)) == 4


def test_constant_and_empty_columns_give_no_nan_and_a_gap_stays_a_feature():
    frame = pd.DataFrame({"same": 3.0, "none": np.nan, "some": [5.0, np.nan] * 10})
    encoder, warnings = fit_encoder(frame)
    rows = encoder.encode(frame).matrix
    assert rows.isfinite().all()
    assert not torch.equal(rows[0], rows[1])
    assert codes(warnings) == {"empty_columns"}


def test_a_large_offset_or_a_tiny_unit_changes_nothing():
    frame = wavy(100)
    for changed in (frame + 1e9, frame * 1e-9, frame * 1e200):
        torch.testing.assert_close(encoded(changed), encoded(frame), atol=1e-5, rtol=0)


@pytest.mark.parametrize("wild", [1e15, -1e300, np.inf])
def test_a_wild_cell_leaves_the_other_rows_alone(wild):
    frame = wavy(300)
    spoilt = frame.copy()
    spoilt.loc[0, "a"] = wild
    assert encoded(spoilt).abs().max() < 10
    torch.testing.assert_close(encoded(spoilt)[1:, :5], encoded(frame)[1:], atol=0.05, rtol=0)


def test_a_gap_in_a_spectrum_is_filled_from_the_rest_of_the_row():
    known, fresh = spectra(200), spectra(20, seed=1)
    filled = encoded(known, fresh.assign(x24=np.nan))
    assert (filled - encoded(known, fresh)).abs().max() < 0.01


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("n", np.random.default_rng(0).permutation(100) + 5000),
        ("customer_id", np.arange(100) * 977),
        ("who", [f"person {i}" for i in range(100)]),
    ],
)
def test_ids_are_left_out_unless_named(name, cells):
    frame = wavy(100).assign(**{name: cells})
    encoder, warnings = fit_encoder(frame)
    assert name not in encoder.columns
    assert name in warnings[0].message
    assert name in fit_encoder(frame, named=[name])[0].columns


def test_an_id_that_is_read_for_its_empty_cells_is_said_to_be():
    cabins = [f"cabin-{i}" if i % 4 else None for i in range(100)]
    encoder, (warning,) = fit_encoder(wavy(100).assign(cabin=cabins))
    assert "cabin" in encoder.columns
    assert 'Of "cabin", only whether a cell is empty is used.' in warning.message


def test_distinct_measurements_are_not_ids():
    frame = wavy(100).assign(income=np.random.default_rng(0).choice(10**6, 100, replace=False))
    assert "income" in fit_encoder(frame)[0].columns


def test_a_table_of_only_ids_is_refused():
    with pytest.raises(InvalidInput, match="`features`"):
        fit_encoder(pd.DataFrame({"id": range(50)}))


def test_row_hashes_never_change():
    values = np.array([[1.0, np.nan], [-0.0, 2.5], [0.0, 2.5], [2.5, 0.0]])
    assert hash_rows(values).tolist() == [
        4135651920374505129,
        -2550106477325556287,
        -2550106477325556287,
        1730819140844728939,
    ]


def test_an_empty_category_is_warned_of_only_where_training_had_none():
    frame = pd.DataFrame({"shop": ["a", "b"] * 10, "note": ["x", None] * 10})
    encoder, _ = fit_encoder(frame)
    assert not encoder.unseen(frame)
    (notice,) = encoder.unseen(frame.assign(shop=None, note=None))
    assert notice.code == "unseen_empty" and notice.message.startswith('"shop" is empty')
