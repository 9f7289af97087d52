import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.preprocessing.conventions import find_conventions
from lowfold.preprocessing.encoder import fit_encoder
from lowfold.preprocessing.missing_codes import find_missing_codes, find_table_codes

N = 1000
COLUMNS = {
    "normal": lambda r: r.normal(size=N),
    "temperature": lambda r: r.normal(12, 9, N).round(1),
    "age": lambda r: r.integers(18, 66, N),
    "uniform": lambda r: r.uniform(0, 5000, N),
    "amount": lambda r: r.lognormal(4, 1, N).round(2),
    "income": lambda r: r.lognormal(10.5, 0.7, N).round(),
    "scale": lambda r: r.integers(1, 6, N),
    "flag": lambda r: r.integers(0, 2, N),
    "count": lambda r: r.poisson(3, N),
    "rain": lambda r: r.exponential(5, N).round(1) * (r.random(N) < 0.3),
    "heavy": lambda r: (10 * r.standard_t(2, N)).round(),
}


def column(kind, *codes, share=0.06, seed=0):
    cells = COLUMNS[kind](np.random.default_rng(seed)).astype(float)
    for i, code in enumerate(codes):
        cells[i * round(share * N) : (i + 1) * round(share * N)] = code
    return cells


@pytest.mark.parametrize("share", [0.003, 0.06, 0.6])
@pytest.mark.parametrize(
    ("kind", "code"),
    [
        *(("normal", code) for code in (-200, -999, 9999, -9999, 99999, -99.9, 999, 1e30, 65535)),
        *(("temperature", code) for code in (-200, -99.9, 999.9, -127, -999.25, 9.969e36)),
        *(("age", code) for code in (99, 999, -9, -200)),
        *((kind, -999) for kind in ("uniform", "amount", "income", "scale", "flag", "rain")),
        ("uniform", 9999),
        ("amount", 999999),
        ("scale", 99),
        ("scale", -9),
        ("count", 99),
        ("rain", 999),
    ],
)
def test_a_code_is_found_on_few_rows_or_on_most(kind, code, share):
    assert find_missing_codes(column(kind, code, share=share)) == (code,)


@pytest.mark.parametrize(
    ("kind", "codes"),
    [
        ("age", (-1,)),
        ("income", (-1,)),
        ("amount", (-200,)),
        ("amount", (9999,)),
        ("normal", (-9999, -999)),
        ("normal", (-999, 9999)),
        ("normal", (-9999, 999)),
        ("normal", (-1e30, 1e30)),
        ("age", (997, 998, 999)),
        ("age", (-9, -8, -7)),
        ("scale", (-99, 99)),
        ("scale", (98, 99)),
    ],
)
def test_plain_codes_and_several_codes_are_found(kind, codes):
    assert find_missing_codes(column(kind, *codes)) == codes


def test_a_stray_cell_beyond_a_code_does_not_hide_it():
    cells = column("normal", -200)
    cells[-3:] = -5123.4, np.inf, np.nan
    assert find_missing_codes(cells) == (-200,)


def test_a_code_is_found_in_single_precision():
    cells = column("normal", -99.9).astype(np.float32).astype(float)
    assert find_missing_codes(cells) == (-99.9,)


@pytest.mark.parametrize("kind", COLUMNS)
def test_ordinary_columns_have_no_codes(kind):
    assert not any(find_missing_codes(column(kind, seed=seed)) for seed in range(30))


@pytest.mark.parametrize(
    "levels",
    [
        (-1, 1),
        (-1, 0, 1),
        (-10, 0, 10),
        (-20, 10, 20, 30),
        (-1, 1, 2, 3),
        (-1, *range(15)),
        (1, 10, 100, 1000),
        (0.001, 0.01, 0.1, 1, 10, 100, 1000, 10000),
        (-1000, -100, -10, -1),
        (-80, -20, 4, 20, 37),
        (-200, -100, 0, 100, 200),
        (19, 29, 49, 99, 999),
        (4.99, 9.99, 99.99),
        (*range(5, 100, 5), 99),
        (*range(50, 800, 50), 999),
        (0, 999),
    ],
)
def test_levels_of_a_design_and_prices_are_real(levels):
    assert not find_missing_codes(np.random.default_rng(0).choice(levels, N).astype(float))


def test_zeros_caps_and_single_extremes_are_real():
    random = np.random.default_rng(0)
    real = [
        random.normal(1990, 10, N).round() * (random.random(N) < 0.5),
        column("income").clip(max=99999),
        random.normal(60, 25, N).round().clip(0, 99),
        random.normal(30000, 20000, N).round().clip(0, 65535),
        random.normal(-60, 25, N).round().clip(min=-100),
        np.append(column("normal"), 9999),
        np.append(column("normal"), -200),
        np.where(random.random(N) < 0.55, -1, random.uniform(0.3, 4, N)),
        np.where(random.random(N) < 0.02, 1000, random.integers(0, 50, N)),
    ]
    assert [find_missing_codes(cells.astype(float)) for cells in real] == [()] * len(real)


def test_a_code_in_other_columns_counts_where_it_is_rare_or_among_real_values():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "clear": column("normal", -200),
            "once": column("temperature", -200, share=1 / N),
            "among": np.append(np.full(40, -200), random.normal(0, 500, N - 40).round()),
            "sign": random.integers(-1, 2, N),
            "age": column("age", -1),
            "real": np.append(-200, random.integers(-300, 300, N - 1)),
        }
    )
    codes = find_table_codes(frame, list(frame))
    assert list(codes) == ["clear", "once", "among", "age"]
    assert (codes["clear"], codes["once"]) == ({-200: 60}, {-200: 1})


def test_the_extremes_of_many_sparse_columns_are_not_pooled_into_a_code():
    random = np.random.default_rng(0)
    peaks = random.exponential(40, (60, 3000)).round() * (random.random((60, 3000)) < 0.06)
    frame = pd.DataFrame(peaks).add_prefix("x")
    assert not find_table_codes(frame, list(frame))


def test_a_code_is_encoded_as_an_empty_cell_and_counted():
    frame = pd.DataFrame({"a": column("normal", -999), "b": column("age", seed=1)})
    encoder, [notice] = fit_encoder(frame, (), find_conventions(frame, ["a", "b"]))
    plain = fit_encoder(frame.replace(-999, np.nan))[0]
    later = frame.assign(b=frame["b"].mask(frame.index % 7 == 0, -999))
    expected = plain.encode(later.replace(-999, np.nan)).matrix
    assert torch.equal(encoder.encode(later).matrix, expected)
    assert expected[:, -1].tolist() == (frame["a"] == -999).tolist()
    assert notice.code == "missing_code"
    assert 'Column "a" has -999 in 60 rows' in notice.message
