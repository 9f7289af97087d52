"""A succeeded job, in the types of its own task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import pandas as pd

from app.tasks.contract import Schema, Spec

SpecT = TypeVar("SpecT", bound=Spec, covariant=True)
ResultT = TypeVar("ResultT", bound=Schema, covariant=True)


@dataclass(frozen=True)
class Finished(Generic[SpecT, ResultT]):
    """All that a report may read. It is the job's own, so it outlives the data set and model."""

    spec: SpecT
    result: ResultT
    warning_codes: frozenset[str]
    held_out: Callable[[Sequence[str]], pd.DataFrame]
    """Load these columns of the held-out predictions."""
