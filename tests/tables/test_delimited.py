import gzip

import pytest

from app.tables.formats import delimited, grid

CLEAN = (
    "fat,site,n,day\n1.5,Århus,3,2024-01-31\n-0.25,Köln,1200,2024-02-01\n12.75,Århus,,2024-03-15\n"
)
LINES = CLEAN.splitlines()
HEADER, ROWS = LINES[0] + "\n", "\n".join(LINES[1:]) + "\n"

UNTIDY = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "gzip": gzip.compress(CLEAN.encode()),
    "no final newline": CLEAN.rstrip(),
    "title": "Fat survey\n" + CLEAN,
    "title with a comma": "Fat survey, 2024\n\n" + CLEAN,
    "padded title": "Fat survey,,,\n,,,\n" + CLEAN,
    "title over semicolons": "Fat, by site\n" + CLEAN.replace(",", ";"),
    "metadata": "Exported:,2024-05-01\nBy:,Ann\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n"),
    "rows of spaces": CLEAN.replace("\n", "\n  \n"),
    "bare separators": CLEAN.replace("\n", "\n,,,\n") + ",\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": HEADER.replace("\n", ",\n") + ROWS,
    "trailing separator in the rows": HEADER + ROWS.replace("\n", ",\n"),
    "trailing separator in one row": CLEAN.rstrip() + ",\n",
    "spaces around cells": CLEAN.replace(",", " , "),
    "spaces before quotes": "\n".join('"' + line.replace(",", '", "') + '"' for line in LINES),
}


@pytest.mark.parametrize("kind", UNTIDY)
def test_an_untidy_file_gives_the_same_table_as_its_clean_twin(read, kind):
    clean = read(CLEAN)
    assert [column.type for column in clean.columns] == [
        "number",
        "category",
        "integer",
        "datetime",
    ]
    assert read(UNTIDY[kind]).rows() == clean.rows()


@pytest.mark.parametrize("expect", [None, {"x1": "number", "x2": "integer"}])
@pytest.mark.parametrize(
    "text",
    [
        "x1,x2\n-,-\n1.5,2\n2.5,3\n",
        "x1,x2\n--,--\n1.5,2\n2.5,3\n",
        "x1\tx2\n\n-----\t-----\n1.5\t2\n2.5\t3\n",
        "x1   x2\n---  --\n1.5  2\n2.5  3\n",
        " x1  | x2 \n-----+----\n 1.5 |  2\n 2.5 |  3\n",
        "| x1 | x2 |\n|:---|---:|\n| 1.5 | 2 |\n| 2.5 | 3 |\n",
    ],
)
def test_dashes_under_the_header_are_no_row(read, text, expect):
    table = read(text, expect=expect)
    assert table.rows() == [{"x1": 1.5, "x2": 2}, {"x1": 2.5, "x2": 3}]
    assert [notice.code for notice in table.warnings] == ["skipped_rows"]


def test_dashes_for_the_units_of_only_the_number_columns_are_no_row(read):
    table = read("x1,kind,x2\n-,,-\n1.5,a,2\n")
    assert table.rows() == [{"x1": 1.5, "kind": "a", "x2": 2}]
    assert [notice.code for notice in table.warnings] == ["skipped_rows"]


@pytest.mark.parametrize(
    "text", ["a\n-\n1\n2\n", "a,b\n--,\n1,2\n3,4\n", "a,b\n1,2\n-,-\n3,4\n", "1,2\n-,-\n1,3\n"]
)
def test_other_dashes_are_missing_cells(read, text):
    table = read(text, header=text[0] == "a")
    assert (table.n_rows, table.columns[0].n_missing) == (3, 1)
    assert [notice.code for notice in table.warnings] == ["read_as_missing"]


def test_a_skipped_title_is_reported(read):
    [notice] = read("Fat survey\n" + CLEAN).warnings
    assert notice.code == "skipped_rows" and "Fat survey" in notice.message


def test_options_override_what_is_worked_out(read):
    content = "a~b\nskip~me\n名前~x\n東京~1,5\n".encode("shift_jis")
    table = read(content, encoding="shift_jis", skip_rows=2, delimiter="~", decimal=",")
    assert table.rows() == [{"名前": "東京", "x": 1.5}]


@pytest.mark.parametrize(
    "text",
    [
        "850,852,854,fat\n2.61,2.62,2.63,22.5\n2.83,2.84,2.85,40.1\n",
        "850,852,854,kind\n2.61,2.62,2.63,pork\n2.83,2.84,2.85,beef\n",
        "850.5,852.5,854.5\n2.61,2.62,2.63\n2.83,2.84,2.85\n",
        "0,1,2\n0.61,1.62,0.63\n0.83,0.84,2.85\n",
        "id,2020,2019\n1,2021,2018\n2,2017,2022\n",
    ],
)
def test_numbers_as_column_names_are_a_header(read, text):
    table = read(text)
    assert table.arrow.column_names == text.split("\n")[0].split(",")
    assert table.n_rows == 2


@pytest.mark.parametrize(
    "text",
    [
        "5.1,3.5,1.4,setosa\n4.9,3.0,1.4,setosa\n6.3,3.3,6.0,virginica\n",
        "1.5\n2.5\n0.5\n",
        "1,2,3\n4,5,6\n7,8,9\n",
        "1.5e+00 2.5e+00\n3.5e+00 1.5e+00\n0.5e+00 2.0e+00\n",
    ],
)
def test_a_file_without_a_header_loses_no_row(read, text):
    table = read(text)
    assert (table.n_rows, table.columns[0].name) == (3, "column_1")
    assert table.columns[0].type != "category"
    assert [notice.code for notice in table.warnings] == ["no_header"]


@pytest.mark.parametrize(
    "text", ["ann\nbob\ncat\n", "red,big\nblue,small\nred,small\n", "0,1,2\n3,0,1\n2,2,5\n"]
)
def test_an_unclear_header_is_asked_for(read, refusal, text):
    assert "`header`" in refusal(text).detail
    assert read(text, header=False).n_rows == 3
    assert read(text, header=True).n_rows == 2


@pytest.mark.parametrize("text", ["fat\n1.5\n2.25\n", "fat\n1,5\n2,25\n"])
def test_a_single_column_is_read(read, text):
    assert read(text).rows() == [{"fat": 1.5}, {"fat": 2.25}]


def test_odd_names_are_not_taken_for_a_title(read):
    assert read("# Rooms,b\n1,2\n").rows() == [{"# Rooms": 1, "b": 2}]
    assert read("a,\n1,2\n3,4\n").rows()[0] == {"a": 1, "column_2": 2}


@pytest.mark.parametrize(
    "text", [",a\n0,5\n1,7\n", '"","a"\n"1",5\n"2",7\n', "Unnamed: 0,a\n4,5\n9,7\n"]
)
def test_an_unnamed_column_of_row_numbers_is_marked(read, text):
    assert [column.row_numbers for column in read(text).columns] == [True, False]


def test_row_numbers_with_no_cell_in_the_header_do_not_shift_the_names(read):
    table = read('"a"\t"b"\n"1"\t5\t6\n"2"\t7\t8\n"3"\t9\t0\n')
    assert table.arrow["a"].to_pylist() == [5, 7, 9]
    assert table.columns[0].row_numbers


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(delimited, "LEAST_BLOCK_BYTES", 1 << 14)
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 1 << 15)
    monkeypatch.setattr(grid, "LEAST_CONVERTED_BYTES", 0)


def test_a_late_fraction_is_not_rounded(read, small_chunks):
    table = read("x\n" + "7\n" * 30_000 + "1.6\n")
    assert table.columns[0].type == "number"
    assert table.arrow["x"].to_pylist() == [7.0] * 30_000 + [1.6]


def test_late_text_keeps_the_spelling_of_earlier_cells(read, small_chunks):
    cells = [f"{n}.50" for n in range(10_000)] + [f"w{n}" for n in range(5000)]
    table = read("x,y\n" + "".join(f"{cell},1\n,\n" for cell in cells))
    assert table.arrow["x"].to_pylist() == cells
    assert table.file_rows.tolist() == list(range(0, 30_000, 2))


@pytest.mark.parametrize("late", ["250.10", "038.9", "none"])
def test_a_late_code_makes_a_category(read, small_chunks, late):
    cells = ["250.1", "401.9"] * 10_000 + [late]
    assert read("x\n" + "\n".join(cells)).arrow["x"].to_pylist() == cells


@pytest.mark.parametrize("row", ["4,5", "4,5,6,7"])
@pytest.mark.parametrize("before", [0, 1, 500])
def test_a_ragged_row_is_refused_with_its_line(refusal, row, before):
    error = refusal("a,b,c\n" + "1,2,3\n" * before + row + "\n7,8,9\n7,8,9\n")
    assert error.code == "ragged_row"
    assert f"line {before + 2} " in error.detail and row in error.detail


def test_an_open_quote_does_not_swallow_rows(refusal):
    error = refusal('a,b\n1,x\n2,"y\n3,z\n4,w\n')
    assert error.code == "unclosed_quote" and "line 3" in error.detail


def test_a_quoted_cell_may_hold_anything(read):
    assert read('a,b\n1,"x, ""y""\r\nz"\n').rows() == [{"a": 1, "b": 'x, "y"\nz'}]


def test_a_row_longer_than_a_block_is_read(read):
    table = read("a,b\n" + "1,x\n" * 300 + "2," + "y" * 3_000_000 + "\n")
    assert len(table.arrow["b"][300].as_py()) == 3_000_000


def test_repeated_names_are_all_kept(read):
    table = read("a,a,a_2\n1,2,3\n")
    assert table.rows() == [{"a": 1, "a_3": 2, "a_2": 3}]
    assert table.warnings[0].code == "repeated_name"


def test_a_row_of_missing_words_is_not_a_blank_row(read):
    assert read("a,b\n1,2\nNA,NA\n").n_rows == 2


@pytest.mark.parametrize(("total", "n_rows"), [(3, 2), (7, 3)])
def test_a_row_of_totals_is_reported_and_left_out_only_if_it_adds_up(read, total, n_rows):
    table = read(f"site,n\na,1\nb,2\nTotal,{total}\n")
    assert (table.n_rows, table.warnings[0].code) == (n_rows, "total_row")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("text", ["€a", "°C", "µ", "½", "é", "“x”", "ß§±"])
def test_a_few_symbols_are_decoded_rightly(read, encoding, text):
    assert read(f"n,x\n1,{text}\n".encode(encoding)).rows() == [{"n": 1, "x": text}]


def test_a_title_is_found_above_mostly_empty_columns(read):
    assert read("Results\na,b\n1,\n2,\n").arrow.to_pydict() == {"a": [1, 2], "b": [None, None]}


def test_one_column_whose_second_value_is_far_down_is_read(read):
    table = read("\n" * 6 + "inf" + "\n" * 160_000 + "2.5\n3.5\n")
    assert [cells.to_pylist()[-2:] for cells in table.arrays.values()] == [[2.5, 3.5]]
