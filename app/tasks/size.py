"""Refuses at submission a spec whose network would be too large.

The estimators bound depth, width and a construction's weights themselves, whatever the spec
says. What a spec can still multiply is the first layer, through the columns that it reads.
"""

from app.settings import Settings
from app.tasks.contract import Source
from app.tasks.fitting import FitSpec
from lowfold.errors import TooLarge, listed
from lowfold.fitting.columns import Columns
from lowfold.preprocessing.categories import MOST_FLAGS


def require_room(spec: FitSpec, source: Source) -> None:
    """Count an input for each number, and for each level of a category that could repeat."""
    columns = Columns(source.columns, spec)
    left_out = {column.name for column in columns.expand("exclude", spec.exclude)}
    read = columns.expand("features", spec.features) if spec.features else source.columns
    read = [column for column in read if column.name not in left_out]
    levels = {
        column.name: min(column.n_distinct, source.n_rows - column.n_distinct, MOST_FLAGS)
        for column in read
        if columns.type_of(column) == "category"
    }
    n_inputs, most = len(read) - len(levels) + sum(levels.values()), Settings().max_network_inputs
    if n_inputs > most:
        widest = sorted(levels, key=levels.__getitem__, reverse=True)
        hint = f" A category takes one for each level, as {listed(widest)} do." if widest else ""
        raise TooLarge(
            "network_too_large",
            f"The network would have {n_inputs:,} inputs, and the limit is {most:,}.{hint} Name "
            "fewer columns in `features` or `categorical`, or raise LOWFOLD_MAX_NETWORK_INPUTS.",
        )
