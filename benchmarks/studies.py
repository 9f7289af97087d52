"""Lets a benchmark run all of its studies, or those named."""

import argparse
from collections.abc import Callable


def run_studies(
    parser: argparse.ArgumentParser, *studies: Callable[[argparse.Namespace], None]
) -> None:
    by_name = {study.__name__: study for study in studies}
    parser.add_argument("--studies", nargs="+", choices=by_name, default=by_name)
    options = parser.parse_args()
    for name in options.studies:
        by_name[name](options)
