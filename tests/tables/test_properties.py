"""Seeded random tables, saved in random ways and damaged in random places."""

import gzip
import io
import json
import random

import numpy as np
import pyarrow as pa
import pytest

from app.tables.frames import frame_of
from app.tables.limits import Limits
from app.tables.records import read_records
from app.tables.writing import write_csv, write_parquet
from lowfold.errors import LowfoldError
from tests.tables.random_tables import WORDS, delimited, random_rows, spaced, with_margins

KINDS = ["number", "integer", "boolean", "category", "datetime"]


def saved_untidily(rows, rng):
    text, options = delimited(rows, rng)
    content = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return rng.choice([bytes, gzip.compress])(content), options


def saved_as_feather(table, rng):
    file = io.BytesIO()
    options = pa.ipc.IpcWriteOptions(compression=rng.choice([None, "lz4", "zstd"]))
    new = rng.choice([pa.ipc.new_file, pa.ipc.new_stream])
    with new(file, table.arrow.schema, options=options) as writer:
        writer.write_table(table.arrow, max_chunksize=7)
    return file.getvalue()


def written(write, table):
    file = io.BytesIO()
    write(table, file)
    return file.getvalue()


@pytest.mark.parametrize("seed", range(100))
def test_a_table_reads_back_exactly_however_it_was_saved(read, workbook, seed):
    rng = random.Random(seed)
    rows = random_rows(rng)
    table = read_records(rows, Limits())
    assert table.rows() == rows
    lines, sheet_options = with_margins(rows, rng)
    for content, options in (
        saved_untidily(rows, rng),
        (workbook(data=lines), sheet_options),
        (written(write_csv, table), {}),
        (written(write_parquet, table), {}),
        (saved_as_feather(table, rng), {}),
        ("\n".join(map(json.dumps, rows)), {}),
    ):
        assert read(content, **options).arrow.equals(table.arrow)


@pytest.mark.parametrize("seed", range(60))
def test_a_table_divided_by_spaces_reads_back_exactly(read, seed):
    rng = random.Random(seed)
    rows = random_rows(rng)
    for name in [name for name in rows[0] if any(row[name] in WORDS for row in rows)]:
        for row in rows:  # Spaces cannot leave a word out, and a row is one line.
            row[name] = rng.choice(WORDS[:4])
    content, options = spaced(rows, rng)
    assert read(content, **options).arrow.equals(read_records(rows, Limits()).arrow)


@pytest.mark.parametrize("seed", range(20))
def test_a_row_reads_the_same_alone_and_in_a_batch(seed):
    rows = random_rows(random.Random(seed))
    columns = read_records(rows, Limits()).columns
    for expect in ({c.name: c.type for c in columns}, {c.name: "category" for c in columns}):
        alone = [read_records([row], Limits(), expect=expect).rows()[0] for row in rows]
        assert alone == read_records(rows, Limits(), expect=expect).rows()


def assert_sound_or_refused(attempt):
    try:
        table = attempt()
    except LowfoldError as error:
        assert error.detail.encode() and "\0" not in error.detail
    else:
        assert len(json.loads(json.dumps(table.rows(), allow_nan=False))) == table.n_rows
        assert frame_of(table).shape == (table.n_rows, len(table.columns))


@pytest.mark.parametrize("seed", range(80))
def test_a_damaged_file_gives_a_table_or_one_of_our_errors(read, workbook, seed):
    rng = random.Random(seed)
    rows = random_rows(rng)
    files = [
        saved_untidily(rows, rng)[0],
        spaced(rows, rng)[0].encode(),
        json.dumps(rows).encode(),
        written(write_parquet, read_records(rows, Limits())),
        written(lambda array, file: np.save(file, array), np.eye(3)),
        workbook(data=[list(rows[0]), *(row.values() for row in rows)]),
    ]
    for content in files * 3:
        damaged = bytearray(content)
        for _ in range(rng.randint(1, 4)):
            damaged[rng.randrange(len(damaged))] = rng.choice(
                [*b',;"\n[]{}e-0 ', rng.randrange(256)]
            )
        cut = rng.choice([None, None, rng.randrange(len(damaged))])
        assert_sound_or_refused(lambda content=bytes(damaged[:cut]): read(content))


ODD = [None, True, 0, -1.5, 2**53 + 1, 2**64, 10**400, 1e308, float("nan"), float("inf"), "", "NA"]
ODD += ["1,234", "1e999", "5%", "1e3%", "\0", "\ud800", "0000-01-01", "9999-12-31T23:59-05:00"]
ODD += ["1/2/2024", "2024-01-31", "(1)", "$", [], [1], [None], [2**70], ["a"], [[1]], {}, {"a": 1}]


@pytest.mark.parametrize("seed", range(20))
def test_any_json_values_give_a_table_or_one_of_our_errors(seed):
    rng = random.Random(seed)
    for _ in range(40):
        rows = [{"a": rng.choice(ODD), "b": 1} for _ in range(rng.randint(1, 3))]
        wanted = rng.choice(
            [{}, {"expect": {"b": "number"}, "keep": ["a"]}, {"expect": {"a[0]": "number"}}]
            + [{"expect": {"a": kind}} for kind in KINDS]
        )
        assert_sound_or_refused(lambda r=rows, w=wanted: read_records(r, Limits(), **w))
