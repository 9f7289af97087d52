"""Seeded random tables, saved in random ways and damaged in random places."""

import csv
import gzip
import io
import json
import random
from datetime import datetime, timedelta

import numpy as np
import pytest

from app.tables.frames import frame_of
from app.tables.limits import Limits
from app.tables.records import read_records
from app.tables.writing import write_csv, write_parquet
from lowfold.errors import LowfoldError

WORDS = ["a", "Köln", "x, y", 'say "hi"', "two\nlines", "a;b", "€ price", "tab\there"]
MAKERS = [
    lambda rng: rng.gauss(0, 1) * 10 ** rng.randint(-12, 9),
    lambda rng: rng.randint(-(10 ** rng.randint(0, 18)), 10**6),
    lambda rng: rng.random() < 0.5,
    lambda rng: rng.choice(WORDS),
    lambda rng: (datetime(2000, 1, 1) + timedelta(seconds=rng.randrange(10**9))).isoformat(),
]
KINDS = ["number", "integer", "boolean", "category", "datetime"]


def random_rows(rng):
    makers = {f"c{n}": rng.choice(MAKERS) for n in range(rng.randint(1, 6))}
    return [
        {"y": rng.random()}
        | {k: make(rng) if rng.random() < 0.8 else None for k, make in makers.items()}
        for _ in range(rng.randint(1, 30))
    ]


def saved_untidily(rows, rng):
    delimiter = rng.choice(",;\t|")
    decimal = "," if delimiter == ";" and rng.random() < 0.5 else "."
    pad, spare = rng.choice(["", " "]), rng.choice([[], [""]])
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ending = rng.choice(["\n", "\r\n"])
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=ending)
    text.write(rng.choice(["", "Results" + ending, ending]))
    for values in [rows[0], *(row.values() for row in rows)]:
        cells = [
            repr(v).replace(".", decimal) if isinstance(v, float) else "" if v is None else str(v)
            for v in values
        ]
        writer.writerow([pad + cell + pad for cell in cells] + spare)
        text.write(rng.choice([""] * 8 + [ending, delimiter * len(cells) + ending]))
    content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return rng.choice([bytes, gzip.compress])(content)


def written(write, table):
    file = io.BytesIO()
    write(table, file)
    return file.getvalue()


@pytest.mark.parametrize("seed", range(100))
def test_a_table_reads_back_exactly_however_it_was_saved(read, seed):
    rng = random.Random(seed)
    rows = random_rows(rng)
    table = read_records(rows, Limits())
    assert table.rows() == rows
    for content in (
        saved_untidily(rows, rng),
        written(write_csv, table),
        written(write_parquet, table),
    ):
        assert read(content).arrow.equals(table.arrow)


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
        saved_untidily(rows, rng),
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
