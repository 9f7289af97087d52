import io
import re
import zipfile
from datetime import datetime
from xml.sax.saxutils import escape

import pytest

from app.tables.assembly import Wanted
from app.tables.formats import parse_file
from app.tables.limits import Limits
from app.tables.options import ReadOptions
from lowfold.errors import LowfoldError


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as the reading process does, without the cost of starting one."""

    def read(content, *, limits=None, expect=None, keep=(), filename=None, **options):
        path = tmp_path / "upload"
        path.unlink(missing_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        wanted = Wanted(expect, keep)
        return parse_file(
            path, tmp_path, ReadOptions(**options), limits or Limits(), wanted, filename
        )

    return read


@pytest.fixture
def refusal(read):
    def refusal(content, **options):
        with pytest.raises(LowfoldError) as caught:
            read(content, **options)
        return caught.value

    return refusal


@pytest.fixture
def follow(read):
    """Read as a user would who takes the first remedy that each error offers."""

    def follow(content, **options):
        for _ in range(3):
            try:
                return read(content, **options)
            except LowfoldError as error:
                advice = re.search(r"`(\w+)` option to `?([\w-]+)", error.detail)
                if not advice or advice[1] in options:
                    raise
                options[advice[1]] = advice[2]
        return read(content, **options)

    return follow


@pytest.fixture
def column(read):
    """Read cells as the column `x` of a small CSV file, and return its type and values."""

    def column(*cells, **options):
        rows = "".join(f'{number},"{cell}"\n' for number, cell in enumerate(cells))
        table = read("id,x\n" + rows, **options)
        return table.columns[-1].type, table.arrow["x"].to_pylist()

    return column


MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
RELATION = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
PACKAGE = 'xmlns="http://schemas.openxmlformats.org/package/2006/relationships"'


def _cell(place, value):
    if value is None:
        return ""
    if isinstance(value, str):
        return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
    if isinstance(value, bool):
        return f'<c r="{place}" t="b"><v>{int(value)}</v></c>'
    if isinstance(value, datetime):
        days = (value - datetime(1899, 12, 30)).total_seconds() / 86400
        return f'<c r="{place}" s="1"><v>{days!r}</v></c>'
    return f'<c r="{place}"><v>{value!r}</v></c>'


def _sheet(rows):
    body = "".join(
        f'<row r="{n}">{"".join(_cell(f"{chr(65 + i)}{n}", v) for i, v in enumerate(row))}</row>'
        for n, row in enumerate(rows, 1)
    )
    return f"<worksheet {MAIN}><sheetData>{body}</sheetData></worksheet>"


def make_workbook(**sheets):
    entries = links = ""
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for n, (name, rows) in enumerate(sheets.items(), 1):
            archive.writestr(f"xl/worksheets/sheet{n}.xml", _sheet(rows))
            entries += f'<sheet name="{name}" sheetId="{n}" r:id="rId{n}"/>'
            links += (
                f'<Relationship Id="rId{n}" Type="{RELATION}/worksheet" '
                f'Target="worksheets/sheet{n}.xml"/>'
            )
        parts = {
            "_rels/.rels": f'<Relationships {PACKAGE}><Relationship Id="rId1" '
            f'Type="{RELATION}/officeDocument" Target="xl/workbook.xml"/></Relationships>',
            "xl/workbook.xml": f'<workbook {MAIN} xmlns:r="{RELATION}">'
            f"<sheets>{entries}</sheets></workbook>",
            "xl/_rels/workbook.xml.rels": f"<Relationships {PACKAGE}>{links}</Relationships>",
            "xl/styles.xml": f'<styleSheet {MAIN}><cellXfs count="2"><xf numFmtId="0"/>'
            '<xf numFmtId="22"/></cellXfs></styleSheet>',
        }
        for name, text in parts.items():
            archive.writestr(name, text)
    return output.getvalue()


@pytest.fixture
def workbook():
    return make_workbook
