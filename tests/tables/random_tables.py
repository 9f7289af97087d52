"""Random tables, and the ways in which they are laid out as text."""

import csv
import io
from datetime import datetime, timedelta

WORDS = ["a", "Köln", "x, y", 'say "hi"', "two\nlines", "a;b", "€ price", "tab\there"]
MAKERS = [
    lambda rng: rng.gauss(0, 1) * 10 ** rng.randint(-12, 9),
    lambda rng: rng.randint(-(10 ** rng.randint(0, 15)), 10**6),
    lambda rng: rng.random() < 0.5,
    lambda rng: rng.choice(WORDS),
    lambda rng: (datetime(2000, 1, 1) + timedelta(seconds=rng.randrange(10**9))).isoformat(),
]


def random_rows(rng):
    makers = {f"c{n}": rng.choice(MAKERS) for n in range(rng.randint(1, 6))}
    return [
        {"y": rng.random()}
        | {k: make(rng) if rng.random() < 0.8 else None for k, make in makers.items()}
        for _ in range(rng.randint(1, 22))
    ]


def as_text(value, decimal="."):
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    return "" if value is None else str(value)


def with_margins(rows, rng, write=lambda value: value):
    """Return a table's lines with a title, units and a footer, and the options that they need."""
    lines = [list(rows[0]), *([write(value) for value in row.values()] for row in rows)]
    options = {}
    if (units := rng.choice([None, None, "mg/l", "Brix"])) is not None:
        lines.insert(1, [units] * len(lines[0]))
        options |= {"skip_under_header": 1} if units == "Brix" else {}
    if rng.random() < 0.25:
        lines, options["transpose"] = [list(line) for line in zip(*lines, strict=True)], True
    above = rng.choice([[], [[]], [["Results"]], [["Run 7 of May"], []], [["# a"], ["# b"]]])
    below = rng.choice([[], [], [["Source: lab"]], [[], ["* estimated"], ["!end"]]])
    return above + lines + below, options


def delimited(rows, rng):
    delimiter = rng.choice(",;\t|")
    decimal = "," if delimiter == ";" and rng.random() < 0.5 else "."
    pad, spare = rng.choice(["", " "]), rng.choice([[], [""]])
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ending = rng.choice(["\n", "\r\n"])
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=ending)
    lines, options = with_margins(rows, rng, lambda value: as_text(value, decimal))
    width, gaps = max(map(len, lines)) * rng.choice([0, 1]), [""] * 8
    if not options:
        gaps += [ending, delimiter * len(rows[0]) + ending]
    for cells in lines:
        writer.writerow([pad + cell + pad for cell in cells] + [""] * (width - len(cells)) + spare)
        text.write(rng.choice(gaps))
    return text.getvalue(), options


def spaced(rows, rng):
    def cell(value):
        if value in WORDS:
            return '"' + value.replace('"', '""') + '"'
        return as_text(value) or rng.choice(["?", "NA"])

    lines, options = with_margins(rows, rng, cell)
    size = rng.choice([0, 0, 26])
    return "".join(" ".join(c.rjust(size) for c in line) + "\n" for line in lines), options
