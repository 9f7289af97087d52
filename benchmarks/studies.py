"""Lets a benchmark run all of its studies, or those named."""

import argparse
from collections.abc import Callable
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed

T = TypeVar("T")

REPEATS_A_PROCESS = 10
"""Fewer do not repay a process's start."""


def run_studies(
    parser: argparse.ArgumentParser, *studies: Callable[[argparse.Namespace], None]
) -> None:
    by_name = {study.__name__: study for study in studies}
    parser.add_argument("--studies", nargs="+", choices=by_name, default=by_name)
    options = parser.parse_args()
    for name in options.studies:
        by_name[name](options)


def repeated(n_repeats: int, repeat: Callable[..., T], *arguments: object) -> list[T]:
    """Return `repeat(*arguments, seed)` for each seed. It takes every core, so is untimed."""
    share_out = Parallel(min(cpu_count(), 1 + n_repeats // REPEATS_A_PROCESS))
    return list(share_out(delayed(repeat)(*arguments, seed) for seed in range(n_repeats)))
