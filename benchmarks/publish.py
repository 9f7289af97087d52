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


def refresh(page: Path, command: str, folders: dict[str, Path | None]) -> None:
    words = [str(folders.get(word, word)) for word in shlex.split(command)]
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
    parser.add_argument("--before", type=Path, help="an earlier checkout, to compare with")
    parser.add_argument("--only", default="", help="a pattern that the command must contain")
    parser.add_argument("--page", type=Path, default=ROOT / "docs/benchmarks.md")
    options = parser.parse_args()
    commands = [c for c in BLOCK.findall(options.page.read_text()) if re.search(options.only, c)]
    if not commands:
        parser.error(f"No benchmark in {options.page} matches {options.only!r}.")
    folders = {"DATA": options.data, "BEFORE": options.before}
    for word, folder in folders.items():
        if folder is None and any(word in command for command in commands):
            parser.error(f"These benchmarks need a folder. Give it: make bench {word}=...")
    for command in commands:
        refresh(options.page, command, {word: at and at.resolve() for word, at in folders.items()})


if __name__ == "__main__":
    main()
