"""Excel workbooks."""

import zipfile
import zlib
from functools import cache
from xml.etree.ElementTree import ParseError

import fastexcel
import pyarrow as pa
import pyarrow.compute as pc

from app.tables.assembly import ParsedColumns, no_rows
from app.tables.cells import blank_out, matches
from app.tables.conversion import as_text
from app.tables.formats.grid import parse_grid
from app.tables.formats.rows import SAMPLE_ROWS
from app.tables.formats.sheet import UNSAVED, Sheet
from app.tables.formats.source import SourceFile, damaged
from app.tables.numbers import usual_decimal
from lowfold.errors import InvalidInput, LowfoldError, Notice, listed, quoted

_DAMAGE = (
    *(fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, ParseError),
    *(RuntimeError, EOFError, LookupError, StopIteration, ValueError),
)


def parse_workbook(source: SourceFile) -> ParsedColumns:
    parsed = parse_grid(_read_sheet(source), source)
    _refuse_unsaved_formulas(parsed, source)
    return parsed


def _read_sheet(source: SourceFile) -> pa.Table:
    notices, options = source.reading.notices, source.reading.options
    try:
        with zipfile.ZipFile(source.path) as archive:
            _check_archive(archive, source)
            book = fastexcel.read_excel(source.path.read_bytes())
            sheet = Sheet(archive, _choose_sheet(book, archive, source))
            if not options.transpose:
                skipped = (options.skip_rows, options.skip_under_header, options.skip_footer)
                margins = 2 * SAMPLE_ROWS + sum(filter(None, skipped))
                source.limits.check_rows(len(sheet.filled_rows) - margins)
            notices += sheet.stray_cells(allow_below=bool(options.skip_footer))
            if rewritten := sheet.rewritten(notices):
                book = fastexcel.read_excel(rewritten)
        return _text_of(book, sheet, source)
    except LowfoldError:
        raise
    except _DAMAGE:
        raise damaged("xlsx") from None


def _refuse_unsaved_formulas(parsed: ParsedColumns, source: SourceFile) -> None:
    for name, cells in parsed.arrays.items():
        index = pc.index(cells, UNSAVED).as_py() if cells.type == pa.string() else -1
        if (index >= 0 or name == UNSAVED) and source.wanted.includes(name):
            place = f"row {index + 1}" if index >= 0 else "its name"
            raise InvalidInput(
                "unsaved_formula",
                f"Column {quoted(name)} has a formula with no saved value in {place}. Open the "
                "workbook in Excel or LibreOffice, recalculate it, and save it.",
            )


def _check_archive(archive: zipfile.ZipFile, source: SourceFile) -> None:
    n_bytes = sum(member.file_size for member in archive.infolist())
    source.limits.check_bytes(n_bytes)
    source.limits.check_held("workbook", n_bytes)
    if "xl/workbook.xml" not in archive.namelist():
        raise InvalidInput(
            "unsupported_format",
            f"The file is a zip archive of {listed(archive.namelist())}, not an xlsx workbook. "
            "Send the table itself, as CSV, TSV, Parquet, Feather, xlsx, JSON or .npy.",
        )


def _choose_sheet(book: fastexcel.ExcelReader, archive: zipfile.ZipFile, source: SourceFile) -> str:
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
        Sheet(archive, name).stray_cells(allow_below=True)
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


def _text_of(book: fastexcel.ExcelReader, sheet: Sheet, source: SourceFile) -> pa.Table:
    """Return a sheet as text, so that it is typed by the same rules as CSV."""
    reading = source.reading

    @cache
    def load(kind: fastexcel.DType) -> list[pa.Array]:
        loaded = book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes=kind)
        source.limits.check_shape(max(loaded.height - 1, 0), loaded.width)
        return list(loaded.to_arrow().columns)

    def native(index: int) -> pa.Array:
        """Mark the sheet's own numbers, which unlike typed text it can give as booleans."""
        return load("boolean")[index].is_valid()

    columns = []
    for index, (text, numbers) in enumerate(zip(load("string"), load("float"), strict=True)):
        # fastexcel cuts a number's text at nine decimals, and writes 1.5e20 like a long id.
        digits = matches(text, r"-?[0-9]+(\.[0-9]+)?")
        respelt = pc.not_equal(blank_out(text, pc.invert(digits)).cast(pa.float64()), numbers)
        if (huge := pc.greater_equal(pc.abs(numbers), 1e16)).true_count:
            respelt = pc.or_(respelt, pc.and_(huge, native(index)))
        if respelt.true_count:
            text = pc.if_else(respelt.fill_null(False), as_text(numbers), text)
        columns.append(text)
    if reading.decimal == "," or any(matches(c, r".*[0-9],[0-9].*").true_count for c in columns):
        # Only numbers that were typed as text follow a convention. The others are made to match.
        typed = (blank_out(cells, native(i))[:SAMPLE_ROWS] for i, cells in enumerate(columns))
        reading.usual_decimal = usual_decimal(t for c in typed for t in c.drop_null().to_pylist())
        if reading.decimal == ",":
            columns = [
                pc.if_else(native(index), pc.replace_substring(cells, ".", ","), cells)
                for index, cells in enumerate(columns)
            ]
    return pa.table(columns, names=[str(index) for index in range(len(columns))])
