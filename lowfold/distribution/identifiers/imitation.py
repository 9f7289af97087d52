"""Learns what a column's made-up values should look like."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lowfold.distribution.identifiers.alphabets import DIGITS
from lowfold.distribution.identifiers.layouts import Layout, Slots, find_layouts, lengthened
from lowfold.distribution.identifiers.made_up import CellType, IdentifierColumn, Identifiers, Shape
from lowfold.distribution.identifiers.reserved import in_reserved_range, other_spellings
from lowfold.distribution.identifiers.unused import RealValues
from lowfold.preprocessing.identifier_kinds import Kind, as_text, some_values

ROUND = 1000
"""Shapes and empty cells get their shares in each run of about so many rows."""
ROOMY = 10**5
"""Shared first digits are given up where keeping them would leave fewer values."""
MOST_ROWS = 10**7
MOST_DIGITS = {"integer": 19, "number": 16}
"""Numbers of so many digits are exact only up to a first digit of 8."""
TYPES: dict[str, CellType] = {"i": "integer", "u": "integer", "f": "number"}


def imitate(frame: pd.DataFrame, kinds: Mapping[str, Kind]) -> Identifiers:
    """Columns with no shape that several values share are left out."""
    texts = {name: as_text(frame[name]) for name, kind in kinds.items() if kind is not Kind.TEXT}
    phones = [texts[name] for name, kind in kinds.items() if kind is Kind.PHONE]
    spellings = [other for values in phones for phone in values for other in other_spellings(phone)]
    real = RealValues([*(value for values in texts.values() for value in values), *spellings])
    gaps: dict[bytes, int] = {}
    columns = []
    for name, values in texts.items():
        pattern = gaps.setdefault(np.packbits(frame[name].isna()).tobytes(), len(gaps))
        if column := _column(name, frame[name], kinds[name], some_values(values), real):
            columns.append(replace(column, gaps=pattern))
    return Identifiers(tuple(columns))


def _column(
    name: str, cells: pd.Series, kind: Kind, values: Sequence[str], real: RealValues
) -> IdentifierColumn | None:
    cell_type = TYPES.get(cells.dtype.kind, "text")
    if kind is Kind.IP:
        layouts = _private_addresses(values)
    else:
        layouts = find_layouts([in_reserved_range(value, kind) for value in values])
    shapes: dict[Slots, Shape] = {}
    weights: Counter[Slots] = Counter()
    for layout in layouts:
        if shape := _shape(layout, cell_type, real):
            # Shapes that could spell one value would repeat it, so the roomier stands for both.
            rivals = [shapes.pop(slots) for slots in list(shapes) if _overlap(slots, shape.slots)]
            weight = layout.n_values + sum(weights.pop(rival.slots) for rival in rivals)
            shape = max([*rivals, shape], key=lambda rival: rival.count)
            shapes[shape.slots], weights[shape.slots] = shape, weight
    if not shapes:
        return None
    empty = float(cells.isna().mean())
    shares = [max(round(ROUND * (1 - empty) * n / weights.total()), 1) for n in weights.values()]
    lengths = {len(layout.slots) for layout in layouts}
    # Where all values have one length, that comes first, unless it leaves hardly any to make up.
    grows = len(lengths) > 1 or sum(shape.count for shape in shapes.values()) < len(cells)
    by_room = sorted(shapes, key=lambda slots: shapes[slots].count / weights[slots])
    longer = _longer(by_room, cell_type, real) if grows and kind is not Kind.IP else ()
    counts = (round(ROUND * empty), *shares)
    return IdentifierColumn(name, cell_type, tuple(shapes.values()), counts, longer, 0)


def _overlap(first: Slots, second: Slots) -> bool:
    pairs = zip(first, second, strict=True)
    return len(first) == len(second) and all(set(a) & set(b) for a, b in pairs)


def _shape(layout: Layout, cell_type: CellType, real: RealValues) -> Shape | None:
    if (shape := _unused(layout.with_prefix, cell_type, real)) and shape.count >= ROOMY:
        return shape
    slots = layout.slots
    while (shape := _unused(slots, cell_type, real)) and not shape.count:
        slots = lengthened(slots)
    return shape


def _unused(slots: Slots, cell_type: CellType, real: RealValues) -> Shape | None:
    if all(len(slot) == 1 for slot in slots):
        return None
    if cell_type != "text":
        at = int(slots[0] == "-")
        spare = MOST_DIGITS[cell_type] - len(slots) + at
        if spare < 0 or (spare == 0 and slots[at] == "9"):
            return None
        first = slots[at].strip("0" if spare else "09")
        slots = (*slots[:at], first, *slots[at + 1 :])
    return real.unused(slots)


def _longer(known: list[Slots], cell_type: CellType, real: RealValues) -> tuple[Shape, ...]:
    """Lengthen the first layout, which runs out soonest, so that it shares no value with any."""
    slots = known[0]
    shapes: list[Shape] = []
    while not shapes or shapes[-1].count < MOST_ROWS:
        slots = lengthened(slots)
        if not any(_overlap(slots, other) for other in known):
            if (shape := _unused(slots, cell_type, real)) is None:
                break
            if shape.count > (shapes[-1].count if shapes else 0):
                shapes.append(shape)
    return tuple(shapes)


def _private_addresses(values: Sequence[str]) -> list[Layout]:
    """Return layouts inside 10.0.0.0/8, and inside the IPv6 range that is kept for examples."""
    tens, hundreds = (DIGITS[1:], DIGITS), ("1", DIGITS, DIGITS)
    octets = [(".", *octet) for octet in (tens, hundreds)]
    old = [("1", "0", *a, *b, *c) for a in octets for b in octets for c in octets]
    new = (*"2001:db8", *(":", DIGITS[1:] + "abcdef", *[DIGITS + "abcdef"] * 3) * 6)
    n_new = sum(":" in value for value in values)
    counts = {**dict.fromkeys(old, len(values) - n_new), new: n_new * len(old)}
    return [Layout(slots, count, slots) for slots, count in counts.items() if count]
