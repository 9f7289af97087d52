"""What every type's parser shares: the conventions in force, missing cells, and faults."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from app.tables.options import DecimalMark, ReadOptions
from lowfold.errors import InvalidInput, Notice, listed, quoted
from lowfold.spelling import MISSING_MARKS, MISSING_WORDS

_DEFAULTS = ReadOptions()


@dataclass
class Reading:
    """The conventions by which one table's cells are read, and what was noticed on the way."""

    options: ReadOptions = _DEFAULTS
    usual_decimal: DecimalMark | None = None
    """The decimal mark that the file's unambiguous cells use."""
    doubt_points: bool = False
    """Whether 1.234 could well be a thousand, as in a file with semicolons."""
    offers_missing: bool = False
    offers_types: bool = False
    """Which options the caller has, so that an error suggests only those."""
    first_row: int = 1
    notices: list[Notice] = field(default_factory=list)
    remarks: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    advice: dict[str, str] = field(default_factory=dict)
    """The option that removes a row which may not be data, by the row's text and by its cells."""

    @property
    def decimal(self) -> DecimalMark | None:
        return self.options.decimal or self.usual_decimal

    def remark(self, code: str, message: str, column: str) -> None:
        """Note something about a column. Columns with the same remark share one warning."""
        self.remarks.setdefault((code, message), []).append(column)

    def skipped(self, lines: Iterable[str], where: str, option: str | None) -> None:
        if texts := list(filter(None, lines)):
            remedy = f" Set `{option}` to change that." if option else ""
            self.notices.append(
                Notice("skipped_rows", f"Skipped {where}: {listed(texts)}.{remedy}")
            )

    def advise(self, rows: Iterable[Sequence[str]], advice: str) -> None:
        """Keep advice for an error about one of these rows. The likeliest comes first."""
        for row in rows:
            for text in {*row, " ".join(filter(None, row))}:
                if advice not in (earlier := self.advice_on(text)) and earlier.count("`") < 4:
                    self.advice[text] = f"{earlier}{advice} "

    def advice_on(self, text: str) -> str:
        return self.advice.get(text, "")

    def warnings(self) -> list[Notice]:
        return self.notices + [
            Notice(code, f"{'Columns' if len(names) > 1 else 'Column'} {listed(names)}: {message}")
            for (code, message), names in self.remarks.items()
        ]

    def fault(self, code: str, name: str, cells: pa.Array, bad: pa.Array, why: str) -> InvalidInput:
        """Return an error that points at the first of the cells marked `bad`."""
        index = pc.index(bad, True).as_py()
        kind = "text" if pa.types.is_string(cells.type) else "value"
        return InvalidInput(
            code,
            f"Column {quoted(name)} has the {kind} {quoted(cells[index].as_py())} in row "
            f"{index + self.first_row}, {why}",
        )


def blank_out(cells: pa.Array, mask: pa.Array) -> pa.Array:
    """Return the cells with the marked ones missing."""
    return pc.if_else(mask, pa.scalar(None, cells.type), cells) if mask.true_count else cells


def matches(cells: pa.Array, pattern: str) -> pa.Array:
    """Mark the cells that match the pattern from end to end."""
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def tidy_text(cells: pa.Array, reading: Reading) -> pa.Array:
    """Trim each cell, and blank those that are empty or that the `missing` option names."""
    cells = pc.utf8_trim_whitespace(cells)
    words = pa.array(["", *(word.strip() for word in reading.options.missing)])
    return blank_out(cells, pc.is_in(cells, words))


def without_marks(cells: pa.Array) -> pa.Array:
    """Blank the cells, such as NA, that among numbers can only mean a missing one."""
    return blank_out(cells, pc.is_in(pc.ascii_lower(cells), _array(MISSING_MARKS)))


def without_missing_words(cells: pa.Array) -> pa.Array:
    return blank_out(cells, pc.is_in(pc.ascii_lower(cells), _array(MISSING_WORDS)))


@cache
def _array(words: frozenset[str]) -> pa.Array:
    return pa.array(sorted(words))


def unread(cells: pa.Array, values: pa.Array) -> pa.Array:
    """Mark the cells that hold something and gave no value."""
    return pc.and_(cells.is_valid(), values.is_null())


def n_present(cells: pa.Array) -> int:
    return len(cells) - int(cells.null_count)
