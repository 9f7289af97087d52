"""A succeeded job, in the types of its own task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from app.tasks.contract import Schema, Spec
from lowfold.errors import Notice

SpecT = TypeVar("SpecT", bound=Spec, covariant=True)
ResultT = TypeVar("ResultT", bound=Schema, covariant=True)

TestRows = Callable[[Sequence[str]], np.ndarray]
"""Loads these columns of the held-out predictions, for the rows behind the metrics."""


@dataclass(frozen=True)
class Finished(Generic[SpecT, ResultT]):
    """All that a report may read. It is the job's own, so it outlives the data set and model."""

    spec: SpecT
    result: ResultT
    warning_codes: frozenset[str]
    test_rows: TestRows
    held_out_columns: frozenset[str] = frozenset()
    """What `test_rows` can load."""
    warnings: Sequence[Notice] = ()
