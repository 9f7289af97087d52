"""Excel workbooks."""

import zipfile

import fastexcel
import pyarrow as pa
import pyarrow.compute as pc

from app.tables.assembly import ParsedColumns, no_rows
from app.tables.cells import blank_out, matches
from app.tables.conversion import as_text
from app.tables.formats.grid import (
    columns_of_grid,
    header_names,
    positions_to_read,
    without_blank_rows,
)
from app.tables.formats.layout import SAMPLE_ROWS, find_layout
from app.tables.formats.source import SourceFile, damaged
from app.tables.numbers import usual_decimal
from lowfold.errors import InvalidInput, Notice, listed, quoted


def parse_workbook(source: SourceFile) -> ParsedColumns:
    try:
        _check_archive(source)
        book = fastexcel.read_excel(source.path.read_bytes())
        text = _text_of(book, _choose_sheet(book, source), source)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, NotImplementedError, UnicodeError):
        raise damaged("xlsx") from None
    text = text.slice(min(source.reading.options.skip_rows or 0, text.num_rows))
    sample = [cells.to_pylist() for cells in text.slice(0, SAMPLE_ROWS).columns]
    grid = [[(cell or "").strip() for cell in row] for row in zip(*sample, strict=True)]
    layout = find_layout(grid, source)
    body = without_blank_rows(text.slice(layout.first_data_row))
    header, names = header_names(layout, body.num_columns, source)
    arrays = {name: body.column(i) for name, i in positions_to_read(names, source).items()}
    return columns_of_grid(layout, header, names, arrays, body.num_rows, source)


def _check_archive(source: SourceFile) -> None:
    with zipfile.ZipFile(source.path) as archive:
        n_bytes = sum(member.file_size for member in archive.infolist())
        source.limits.check_bytes(n_bytes)
        source.limits.check_held("workbook", n_bytes)
        if "xl/workbook.xml" not in archive.namelist():
            raise InvalidInput(
                "unsupported_format",
                f"The file is a zip archive of {listed(archive.namelist())}, not an xlsx workbook. "
                "Send the table itself, as CSV, TSV, Parquet, xlsx, JSON or .npy.",
            )


def _choose_sheet(book: fastexcel.ExcelReader, source: SourceFile) -> str:
    names, asked = book.sheet_names, source.reading.options.sheet
    if asked is not None:
        choices = {str(n): name for n, name in enumerate(names, 1)} | {name: name for name in names}
        if asked not in choices:
            raise InvalidInput(
                "unknown_sheet",
                f"The workbook has no sheet {quoted(asked)}. "
                f"Set the `sheet` option to one of {listed(names)}.",
            )
        return choices[asked]
    if len(names) == 1:
        return names[0]
    filled, widths = [], {}
    for name in names:
        sheet = book.load_sheet(name, header_row=None, dtypes="string")
        if sheet.height:
            filled.append(name)
            if sheet.visible == "visible" and sheet.height > 1:
                widths[name] = sheet.width
    # Beside a real table, a sheet of one column is a page of notes.
    tables = [name for name, width in widths.items() if width > 1] or list(widths)
    if not tables:
        raise no_rows()
    if len(tables) > 1:
        raise InvalidInput(
            "ambiguous_sheet",
            f"The workbook has several sheets: {listed(tables)}. "
            "Set the `sheet` option to the one to read.",
        )
    if others := [name for name in filled if name != tables[0]]:
        message = f"Read the sheet {quoted(tables[0])} and not {listed(others)}. See `sheet`."
        source.reading.notices.append(Notice("other_sheets", message))
    return tables[0]


def _text_of(book: fastexcel.ExcelReader, name: str, source: SourceFile) -> pa.Table:
    """Return a sheet as text, so that it is typed by the same rules as CSV."""
    reading = source.reading
    start = None if reading.options.skip_rows is None else 0

    def load(kind: fastexcel.DType) -> list[pa.Array]:
        sheet = book.load_sheet(name, header_row=None, skip_rows=start, dtypes=kind)
        source.limits.check_shape(max(sheet.height - 1, 0), sheet.width)
        return list(sheet.to_arrow().columns)

    columns = list(map(_unrounded, load("string"), load("float")))
    if reading.decimal == "," or any(matches(c, r".*[0-9],[0-9].*").true_count for c in columns):
        # Only numbers that were typed as text follow a convention. The sheet's own are the cells
        # that it can give as booleans, and they are rewritten to match.
        native = [cells.is_valid() for cells in load("boolean")]
        typed = (
            blank_out(cells, mask)[:SAMPLE_ROWS]
            for cells, mask in zip(columns, native, strict=True)
        )
        reading.usual_decimal = usual_decimal(t for c in typed for t in c.drop_null().to_pylist())
        if reading.decimal == ",":
            columns = [
                pc.if_else(mask, pc.replace_substring(cells, ".", ","), cells)
                for cells, mask in zip(columns, native, strict=True)
            ]
    return pa.table(columns, names=[str(index) for index in range(len(columns))])


def _unrounded(text: pa.Array, numbers: pa.Array) -> pa.Array:
    """Restore the digits that fastexcel leaves off when it gives a number as text."""
    shown = blank_out(text, pc.invert(matches(text, r"-?[0-9]+(\.[0-9]+)?"))).cast(pa.float64())
    rounded = pc.not_equal(shown, numbers).fill_null(False)
    return pc.if_else(rounded, as_text(numbers), text) if rounded.true_count else text
