"""Cells of a workbook, in the markup that Excel, openpyxl and XlsxWriter give them."""

import io
import re
import zipfile

import pytest

from app.tables.limits import Limits
from tests.tables.conftest import make_workbook

STYLES = (
    '<numFmts><numFmt numFmtId="164" formatCode="[hh]:mm"/></numFmts><cellXfs>'
    '<xf numFmtId="0"/><xf numFmtId="22"/><xf numFmtId="164"/><xf numFmtId="46"/></cellXfs>'
)


def workbook_with(*cells, after="", settings="", n_rows=None):
    """Return the columns `n` and `x`, where each cell of `x` is given from after its `r`."""
    rows = [["n", "x"], *([n, n] for n in range(n_rows or len(cells)))]
    with (
        zipfile.ZipFile(io.BytesIO(make_workbook(data=rows))) as plain,
        zipfile.ZipFile(output := io.BytesIO(), "w") as archive,
    ):
        for name in plain.namelist():
            text = plain.read(name).decode()
            for row, cell in enumerate(cells, 2):
                text = re.sub(f'<c r="B{row}">.*?</c>', f'<c r="B{row}"{cell}', text)
            text = re.sub("<cellXfs.*</cellXfs>", STYLES, text)
            text = text.replace("</sheetData>", after or "</sheetData>")
            archive.writestr(name, text.replace("</sheets>", f"</sheets>{settings}"))
    return output.getvalue()


def values(table):
    return table.columns[1].type, table.arrow["x"].to_pylist()


def test_a_huge_number_is_a_number_and_a_long_id_typed_as_text_is_not(read, workbook):
    digits = ["150000000000000000000", "150000000000000000001"]
    table = read(workbook(data=[["x", "id"], [1.5e20, digits[0]], [2, digits[1]]]))
    assert table.arrow.to_pydict() == {"x": [1.5e20, 2], "id": digits}


def test_elapsed_time_is_seconds(read):
    cells = [' s="2"><v>1.25</v></c>', ' s="3" t="n"><f>A1</f><v>-0.125</v></c>', ' s="2"/>']
    table = read(workbook_with(*cells))
    assert table.arrow["x"].to_pylist() == [30 * 3600, -3 * 3600, None]
    assert [notice.code for notice in table.warnings] == ["durations"]


def test_error_cells_old_and_new_are_missing(read):
    cells = [' t="e"><v>#DIV/0!</v></c>', ' t="e"><f>A1</f><v>#SPILL!</v></c>', "><v>1.5</v></c>"]
    assert values(read(workbook_with(*cells))) == ("number", [None, None, 1.5])


@pytest.mark.parametrize(
    ("saved", "settings"),
    [("<v />", ""), ("<v></v>", ""), ("", ""), ("<v>0</v>", '<calcPr fullCalcOnLoad="1"/>')],
)
def test_a_formula_with_no_saved_value_is_refused_unless_it_is_not_read(
    read, refusal, saved, settings
):
    content = workbook_with("><v>1</v></c>", f"><f>A3*2</f>{saved}</c>", settings=settings)
    error = refusal(content)
    assert error.code == "unsaved_formula" and '"x"' in error.detail and "row 2" in error.detail
    assert read(content, expect={"n": "integer"}).n_rows == 2


def test_a_formula_gives_its_saved_value_even_if_that_is_zero_or_empty(read):
    cells = ["><f>A2</f><v>0</v></c>", ' t="str"><f>""</f><v></v></c>']
    assert values(read(workbook_with(*cells))) == ("integer", [0, None])


def test_a_cell_merged_downwards_counts_in_each_of_its_rows(read):
    label = ' t="inlineStr"><is><t>{}</t></is></c>'.format
    merged = '<mergeCell ref="B2:B4"/><mergeCell ref="B5:B900"/>'
    after = f"</sheetData><mergeCells>{merged}</mergeCells>"
    content = workbook_with(label("north"), "/>", ' s="0"/>', label("south"), "/>", after=after)
    assert values(read(content)) == ("category", ["north"] * 3 + ["south"] * 2)


@pytest.mark.parametrize("place", ["XFD1048576", "A900"])
def test_a_stray_cell_below_the_table_is_named(refusal, place):
    stray = f'<row r="{place.lstrip("AXFD")}"><c r="{place}"><v>1</v></c></row></sheetData>'
    error = refusal(workbook_with(n_rows=5, after=stray))
    assert (error.status, error.code) == (422, "stray_cell") and place in error.detail


def test_a_far_cell_that_is_only_formatted_is_nothing_and_one_beside_the_table_is_named(read):
    far = '<row r="90000"><c r="XFD90000" s="1"/></row></sheetData>'
    assert read(workbook_with(n_rows=5, after=far)).warnings == []
    table = read(workbook_with('><v>0</v></c><c r="AZ2"><v>1</v></c>', n_rows=5))
    assert table.n_rows == 5 and "AZ2" in table.warnings[0].message


def test_too_many_rows_are_refused_before_the_sheet_is_loaded(refusal, monkeypatch):
    monkeypatch.delattr("fastexcel.ExcelReader.load_sheet")
    assert refusal(workbook_with(n_rows=500), limits=Limits(max_rows=9)).code == "too_many_rows"
