"""Damaged files with random options, under a cap on memory: each gets a table or a 4xx."""

import argparse
import csv
import io
import json
import random
import resource
import signal
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path
from typing import Any, get_args

from app.tables.assembly import Wanted
from app.tables.columns import ColumnType
from app.tables.formats import parse_file
from app.tables.limits import Limits
from app.tables.options import ReadOptions
from benchmarks.tables import MarkdownTable
from lowfold.errors import LowfoldError
from tests.tables import layouts, random_tables
from tests.tables.conftest import make_workbook

SLOWEST_SECONDS = 60
"""Of processor time. The largest inputs have 36,000 columns, at a millisecond each."""
SPLINTERS = [
    *',;\t|"\n\r #%!:-+.?e0[]{}\\\x1a\x1f\x0b\x0c\x85\u2028\ufeff€²１',
    *("  ", "\r\n", "\n\n", '""', "NA", "none", "Total", "Mean", "sep=;\n", "1e999", "inf", "nan"),
    *("007", "1.50", "1,5", "9" * 25, "2024-02-30", "01/02/24", "true", "mg/l", "null", "-0"),
]
OPTIONS: dict[str, list[object]] = {
    "format": ["csv", "tsv", "json", "jsonl"],
    "header": [True, False],
    "delimiter": [",", "space", "tab", ";", "#", "1"],
    "decimal": [".", ","],
    "encoding": ["utf-8", "utf-16", "cp1252", "utf-7", "shift_jis"],
    "skip_rows": [0, 1, 3, 500],
    "skip_under_header": [0, 1, 3, 500],
    "skip_footer": [0, 1, 3, 500],
    "transpose": [True],
    "dayfirst": [True, False],
    "types": [[f"{name}:{kind}"] for name in ("y", "temp") for kind in get_args(ColumnType)],
    "missing": [["-"], ["1.5", "none"], [""]],
}
FILES = [text for text, *_ in (layouts.READ | layouts.ADVISED | layouts.WHOLE).values()]


def sound_text(rng: random.Random) -> str:
    if rng.random() < 0.6:
        return str(rng.choice(FILES + layouts.PROSE))
    rows = random_tables.random_rows(rng)
    write = rng.choice([random_tables.delimited, random_tables.spaced, None])
    return str(write(rows, rng)[0]) if write else json.dumps(rows)


def damaged(text: str, rng: random.Random) -> str:
    for _ in range(rng.choice([0, 1, 1, 2, 4, 12])):
        start = rng.randint(0, len(text))
        end = start + rng.choice([0, 0, 1, 5, 40, len(text)])
        other = sound_text(rng) if rng.random() < 0.1 else text
        pieces = ["", other[rng.randint(0, len(other)) :][:60], *rng.sample(SPLINTERS, 3)]
        text = (
            text[:start] + rng.choice(pieces) * rng.choice([1] * 30 + [3, 300, 9000]) + text[end:]
        )
    return text


def random_input(rng: random.Random) -> tuple[bytes, dict[str, Any], Wanted]:
    text = damaged(sound_text(rng), rng)
    content = text.encode(rng.choice(["utf-8"] * 8 + ["utf-16", "cp1252"]), "replace")
    if rng.random() < 0.15:
        rows = csv.reader(io.StringIO(text, newline=""))
        content = make_workbook(data=[row[:26] for row in rows])
    options = {
        name: rng.choice(choices) for name, choices in OPTIONS.items() if rng.random() < 0.07
    }
    names = rng.sample(["y", "c0", "temp", "ID", "nm", "a", "column_1"], 2)
    expect = {names[0]: rng.choice(get_args(ColumnType))}
    asked = Wanted(expect, names[1:] * rng.randint(0, 1))
    return content, options, asked if rng.random() < 0.2 else Wanted()


def outcome(seed: int, folder: Path) -> str:
    content, options, wanted = random_input(random.Random(seed))
    (path := folder / "input").write_bytes(content)
    try:
        table = parse_file(path, folder, ReadOptions(**options), Limits(), wanted)
    except LowfoldError as error:
        assert 400 <= error.status < 500 and error.detail.encode()
        return f"{error.status} `{error.code}`"
    assert len(json.loads(json.dumps(table.rows(), allow_nan=False))) == table.n_rows > 0
    assert len(table.columns) == len(table.arrays)
    return "a table"


def too_slow(*_: object) -> None:
    raise TimeoutError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=180)
    parser.add_argument("--seed", type=int, default=0, help="the first input's; each has the next")
    parser.add_argument("--memory-mib", type=int, default=2048)
    options = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (options.memory_mib << 20, most))
    signal.signal(signal.SIGVTALRM, too_slow)
    counts: Counter[str] = Counter()
    seed, deadline = options.seed, time.monotonic() + options.seconds
    with tempfile.TemporaryDirectory() as folder:
        while not counts or time.monotonic() < deadline:
            signal.setitimer(signal.ITIMER_VIRTUAL, SLOWEST_SECONDS)
            try:
                counts[outcome(seed, Path(folder))] += 1
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                fault = (
                    f"FAULT {type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
                )
                if fault not in counts:
                    print(f"Seed {seed}: {traceback.format_exc(-3)}", flush=True)
                counts[fault] += 1
            seed += 1
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    table = MarkdownTable("Outcome", "Inputs")
    for row in [*counts.most_common(), ("in all", counts.total())]:
        table.row(*row)
    if any(name.startswith("FAULT") for name in counts):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
