"""What a sheet's markup declares and fastexcel does not report."""

import io
import re
import zipfile
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from xml.etree import ElementTree

from lowfold.errors import InvalidInput, Notice, quoted

UNSAVED = "=(a formula with no saved value)"
FAR_ROWS, FAR_COLUMNS = 100, 20
"""A gap of this many sets the cells beyond it apart from the table."""
MOST_STRAYS = 5
"""More cells than this beyond a gap are part of the table."""
MOST_EMPTY_CELLS = 10_000_000
"""fastexcel holds every cell of the rectangle that a sheet's cells span."""

_FILLED = rb'<c [^>]*?\br="%b"[^>]*(?<!/)>\s*<[vif]'
_FORMULA = rb"<f\b[^>]*?(?:/>|>[^<]*</f>)\s*"
_ELAPSED = re.compile(r"\[(?:h+|m+|s+)\]", re.IGNORECASE)
"""Not `mm:ss`, which Excel also gives to dates whose seconds have a fraction."""
_BUILT_IN_FORMATS = {"46": "[h]:mm:ss"}


@dataclass
class Sheet:
    archive: zipfile.ZipFile
    name: str

    def __post_init__(self) -> None:
        sheet = next(s for s in self._all("workbook.xml", "sheet") if s["name"] == self.name)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        targets = {r["Id"]: r["Target"] for r in self._all("_rels/workbook.xml.rels", "*")}
        self._part = "xl/" + targets[link].removeprefix("/").removeprefix("xl/")
        self._markup = self.archive.read(self._part)
        if prefixed := re.search(rb"<(\w+:)worksheet", self._markup[:1000]):
            self._markup = re.sub(rb"(</?)" + prefixed[1], rb"\1", self._markup)

    def _all(self, part: str, path: str) -> list[dict[str, str]]:
        root = ElementTree.fromstring(self.archive.read(f"xl/{part}"))
        return [element.attrib for element in root.iterfind(".//{*}" + path)]

    @cached_property
    def filled_rows(self) -> Counter[bytes]:
        """How many cells hold something, by the row's number."""
        return Counter(re.findall(_FILLED % rb"[A-Z]+([0-9]{1,9})", self._markup))

    def stray_cells(self, *, allow_below: bool) -> list[Notice]:
        """Name a cell far from all the others. Refuse one that would add a row, or fill memory."""
        letters = Counter(re.findall(_FILLED % rb"([A-Z]{1,3})[0-9]+", self._markup))
        digits = self.filled_rows
        if not (letters and digits):
            return []
        columns, rows = sorted(letters, key=_column_index), sorted(digits, key=int)
        if _ends_apart([(int(row), digits[row]) for row in rows], FAR_ROWS):
            place, refused = rb"([A-Z]+%b)" % rows[-1], not allow_below
        elif _ends_apart([(_column_index(c), letters[c]) for c in columns], FAR_COLUMNS):
            place, refused = rb"(%b[0-9]+)" % columns[-1], False
        else:
            return []
        cell = re.findall(_FILLED % place, self._markup)[-1].decode()
        message = (
            f"Sheet {quoted(self.name)} has a stray cell, {cell}, far from the table. Clear it."
        )
        area = int(rows[-1]) * (_column_index(columns[-1]) + 1)
        if refused or area - letters.total() > MOST_EMPTY_CELLS:
            raise InvalidInput("stray_cell", message)
        return [Notice("stray_cell", message)]

    def rewritten(self, notices: list[Notice]) -> bytes | None:
        """Return the workbook with each cell holding what it shows, unless each already does."""
        markup = _with_merged_cells(self._with_unsaved_formulas(self._with_seconds(notices)))
        # Newer errors, such as #SPILL!, would make fastexcel give up on the whole sheet.
        markup = re.sub(rb'(t="e"[^>/]*>\s*(?:%b)?<v>)[^<]*' % _FORMULA, rb"\1#N/A", markup)
        if markup == self._markup:
            return None
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as output:
            for part in dict.fromkeys(self.archive.namelist()):
                output.writestr(part, markup if part == self._part else self.archive.read(part))
        return copy.getvalue()

    def _with_seconds(self, notices: list[Notice]) -> bytes:
        if "xl/styles.xml" not in self.archive.namelist():
            return self._markup
        formats = _BUILT_IN_FORMATS | {
            f["numFmtId"]: f["formatCode"] for f in self._all("styles.xml", "numFmts/{*}numFmt")
        }
        codes = (formats.get(s.get("numFmtId", "")) for s in self._all("styles.xml", "cellXfs/*"))
        styles = b"|".join(b"%d" % i for i, code in enumerate(codes) if _ELAPSED.search(code or ""))
        if not styles:
            return self._markup
        markup, n_cells = re.subn(
            rb'(<c(?![^>]*\bt="[^n])[^>]*?) s="(?:%b)"([^>/]*>\s*(?:%b)?<v>)([^<]+)'
            % (styles, _FORMULA),
            lambda cell: b"%b%b%r" % (cell[1], cell[2], round(float(cell[3]) * 86400, 6)),
            self._markup,
        )
        if n_cells:
            notices.append(Notice("durations", "Durations such as 30:05 were read as seconds."))
        return markup

    def _with_unsaved_formulas(self, markup: bytes) -> bytes:
        if not re.search(rb"<f\b", markup):
            return markup
        # Excel saves a formula that gives "" as text with an empty value.
        unsaved = rb'(?![^>]*\bt="str")[^>/]*>\s*%b(?:<v ?/>|<v></v>)?\s*</c>' % _FORMULA
        # XlsxWriter saves 0 for every formula, and asks Excel to work them out on opening.
        asks = any(c.get("fullCalcOnLoad") in ("1", "true") for c in self._all("workbook.xml", "*"))
        if asks and not re.search(_FORMULA + rb"<v>(?!0?<)", markup):
            unsaved = rb"[^>/]*>\s*%b(?:<v ?/>|<v>0?</v>)?\s*</c>" % _FORMULA
        text = rb'<c\1 t="inlineStr"><is><t>%b</t></is></c>' % UNSAVED.encode()
        return re.sub(rb'<c\b(?=[^>]*?( r="\w+")|)' + unsaved, text, markup)


def _with_merged_cells(markup: bytes) -> bytes:
    """Repeat a cell in each row that it is merged down into, as a group's label often is."""
    spans = re.findall(rb'<mergeCell ref="([A-Z]+)([0-9]{1,7}):\1([0-9]{1,7})"', markup)
    if not spans:
        return markup
    ends = {column + first: (column, int(first), int(last)) for column, first, last in spans}
    last_row = max(map(int, re.findall(_FILLED % rb"[A-Z]+([0-9]{1,9})", markup)), default=0)

    def repeated(cell: re.Match[bytes]) -> bytes:
        column, first, last = ends.get(cell[1], (b"", 0, 0))
        below = range(first + 1, min(last, last_row) + 1)
        return cell[0] + b"".join(b'<c r="%b%d"%b' % (column, row, cell[2]) for row in below)

    # fastexcel puts a cell where its `r` says, whichever row's markup it is in.
    return re.sub(rb'(?s)<c r="(\w+)"([^>/]*>.*?</c>)', repeated, markup)


def _column_index(letters: bytes) -> int:
    return reduce(lambda index, letter: 26 * index + letter - ord("A") + 1, letters, 0) - 1


def _ends_apart(lines: list[tuple[int, int]], gap: int) -> bool:
    """Whether a few cells lie beyond a gap, given each row's or column's position and count."""
    n_beyond, n_cells = 0, sum(count for _, count in lines)
    for (position, count), (before, _) in pairwise(reversed(lines)):
        n_beyond += count
        if position - before > gap:
            return n_beyond <= MOST_STRAYS and 2 * n_beyond < n_cells
    return False
