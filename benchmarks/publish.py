"""Runs the commands that docs/benchmarks.md names, and puts their output in it.

A block is `<!-- bench MODULE OPTIONS -->`, then the output, then `<!-- end -->`.
"""

import argparse
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"<!-- bench (.+?) -->\n.*?<!-- end -->", re.DOTALL)


def refresh(page: Path, command: str, data: Path | None) -> None:
    words = [str(data) if word == "DATA" else word for word in shlex.split(command)]
    print(command, flush=True)
    printed = subprocess.run(
        [sys.executable, "-m", f"benchmarks.{words[0]}", *words[1:]],
        cwd=ROOT,
        check=True,
        stdout=subprocess.PIPE,
        text=True,
    ).stdout.strip()
    block = f"<!-- bench {command} -->\n`benchmarks.{command}`\n\n{printed}\n<!-- end -->"
    page.write_text(BLOCK.sub(lambda old: block if old[1] == command else old[0], page.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="holds supervised/ and policy/")
    parser.add_argument("--only", default="", help="a pattern that the command must contain")
    parser.add_argument("--page", type=Path, default=ROOT / "docs/benchmarks.md")
    options = parser.parse_args()
    commands = [c for c in BLOCK.findall(options.page.read_text()) if re.search(options.only, c)]
    if not commands:
        parser.error(f"No benchmark in {options.page} matches {options.only!r}.")
    if options.data is None and any("DATA" in command for command in commands):
        parser.error("These benchmarks read real data. Give its folder: make bench DATA=...")
    for command in commands:
        refresh(options.page, command, options.data and options.data.resolve())


if __name__ == "__main__":
    main()
