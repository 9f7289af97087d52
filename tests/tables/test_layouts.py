import csv
import io

import pytest

from tests.tables.layouts import ADVISED, PROSE, READ, STATIONS, WHOLE, YEARS, german, under_header

TEXT_ONLY = (
    "logger",
    "a title of as many words as names",
    "a count of rows",
    "a wide trailer",
    "hundreds of settings with commas",
)
"""In a sheet, every row is as long as the longest."""


@pytest.mark.parametrize("kind", READ)
def test_what_surrounds_a_table_is_left_out(read, kind):
    untidy, clean = READ[kind]
    assert read(untidy).rows() == read(clean, header=True).rows()


@pytest.mark.parametrize("kind", ADVISED)
def test_following_an_errors_advice_ends_in_the_right_table(read, refusal, follow, kind):
    untidy, clean = ADVISED[kind]
    assert refusal(untidy).status == 422
    assert follow(untidy).rows() == read(clean, header=True).rows()


@pytest.mark.parametrize(
    "kind",
    ["padded title over numbers", "settings over two columns", "units", "Eurostat's legend"]
    + [kind for kind in ADVISED if kind not in TEXT_ONLY],
)
def test_a_sheet_is_laid_out_by_the_same_rules(read, follow, workbook, kind):
    untidy, clean = (READ | ADVISED)[kind]
    rows = [[None, *row] for row in csv.reader(io.StringIO(untidy))]
    assert follow(workbook(data=[[], *rows])).rows() == read(clean, header=True).rows()


@pytest.mark.parametrize("kind", WHOLE)
def test_data_that_resembles_a_margin_is_kept(read, kind):
    text, n_rows, n_columns = WHOLE[kind]
    table = read(text)
    assert (table.n_rows, len(table.columns)) == (n_rows, n_columns)


@pytest.mark.parametrize("width", [2, 3, 100, 3000])
@pytest.mark.parametrize("style", [str, german, lambda text: text.replace(",", " ")])
def test_a_title_is_found_over_numbers_at_any_width(read, width, style):
    lines = [range(850, 850 + width), *([n + 0.5] * width for n in range(3))]
    clean = "".join(",".join(map(str, line)) + "\n" for line in lines)
    table = read("Spectra\n" + style(clean), header=True if width == 2 else None)
    assert table.rows() == read(clean, header=True).rows()


def test_each_skipped_line_is_reported_with_the_option_that_keeps_it(read):
    table = read("Rain\n" + under_header(STATIONS, ",K,mm\n") + "Source: lab\n")
    pairs = [("Rain", "skip_rows"), ("K mm", "skip_under_header"), ("Source: lab", "skip_footer")]
    for notice, parts in zip(table.warnings, pairs, strict=True):
        assert notice.code == "skipped_rows" and all(part in notice.message for part in parts)
    assert read(STATIONS + "Source: lab,,\n", skip_footer=0).n_rows == 5


def test_a_last_row_that_may_be_a_footer_is_kept_with_a_warning(read):
    table = read(YEARS + "Provisional,,\n")
    [notice] = table.warnings
    assert (table.n_rows, notice.code) == (4, "possible_footer")
    assert "`skip_footer` option to 1" in notice.message


def test_a_column_of_sentences_is_read_by_following_the_advice(follow):
    table = follow("comment\nGreat product, would buy again.\nIt broke after a week.\nNot bad.\n")
    assert (table.n_rows, [column.name for column in table.columns]) == (3, ["comment"])


def test_the_options_count_lines_whatever_they_hold(read, refusal, workbook):
    text = under_header(STATIONS, "Z9,1,1\n\n") + "Z8,2,2\n\nZ7,3,3\n\n,,\n"
    for content in (text, workbook(data=list(csv.reader(io.StringIO(text))))):
        assert read(content, skip_under_header=2, skip_footer=3).rows() == read(STATIONS).rows()
        for option in ("skip_under_header", "skip_footer"):
            assert refusal(content, **{option: 50}).code == "empty_table"


@pytest.mark.parametrize("text", PROSE)
def test_prose_is_no_table(refusal, text):
    error = refusal(text)
    assert error.code == "not_a_table" and "does not look like a table" in error.detail
