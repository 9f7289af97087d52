import csv
import io

import numpy as np
import pandas as pd
import pytest

from app.tables.frames import frame_of, table_of
from app.tables.stored import read_stored
from app.tables.writing import write_csv, write_parquet


def cells_written(frame, **options):
    file = io.BytesIO()
    write_csv(table_of(frame), file, **options)
    return list(csv.reader(io.StringIO(file.getvalue().decode(), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"])
def test_text_that_starts_like_a_formula_is_made_safe_unless_raw(text):
    frame = pd.DataFrame({text: [text]})
    assert cells_written(frame) == [["'" + text]] * 2
    assert cells_written(frame, raw=True) == [[text]] * 2


def test_numbers_stay_exact_in_csv():
    frame = pd.DataFrame({"a": [-(0.1 + 0.2)], "b": [-(2**62) - 1], "label": ["-1"]})
    assert cells_written(frame)[1] == [repr(-(0.1 + 0.2)), str(-(2**62) - 1), "-1"]


@pytest.mark.parametrize("copies", [1, 10])
def test_a_frame_survives_parquet(tmp_path, copies):
    columns = {
        "i": pd.array([1, None], "Int64"),
        "x": [np.nan, np.inf],
        "b": pd.array([None, True], "boolean"),
        "s": pd.array(["=1", None], "string"),
        "t": np.array(["2024-01-31T01:02:03.000004", "NaT"], "datetime64[us]"),
    }
    frame = pd.DataFrame({f"{k}{n}": v for n in range(copies) for k, v in columns.items()})
    table = table_of(frame)
    write_parquet(table, tmp_path / "t")
    pd.testing.assert_frame_equal(frame_of(read_stored(tmp_path / "t", table.columns)), frame)


def test_other_dtypes_become_the_five_types():
    frame = pd.DataFrame(
        {
            "a": np.float32([0.5, 1]),
            "b": pd.Categorical(["x", None]),
            "c": [1, "x"],
            7: np.uint8([1, 2]),
        }
    )
    assert table_of(frame).rows()[0] == {"a": 0.5, "b": "x", "c": "1", "7": 1}
