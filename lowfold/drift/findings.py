"""The findings of a comparison, in a few plain sentences."""

from collections.abc import Sequence

from lowfold.drift import words
from lowfold.drift.report import Shift
from lowfold.errors import listed, quoted

UNCHANGED = "No change beyond what chance would give, or too small a one to matter."
MOVED_ON = "It runs with time, so its values are not counted as drift. The mean is now {}."
LACKS = (
    "This model was stored without summaries of its training rows, as by Lowfold 0.1.0. So it "
    "finds only large moves of a mean, cells far out of range, new categories, empty cells where "
    "there were none, and rows off the manifold.",
    "It cannot compare a column's spread or shape, the shares of known categories, the share of "
    "empty cells in a column that had some, or the predictions. Fit it again to get those.",
)
FEW_ROWS = 50
"""With fewer independent rows than this, a shift of half a deviation usually goes unseen."""


def summary_of(
    n_rows: int,
    n_independent: float,
    columns: Sequence[Shift],
    predictions: Sequence[Shift],
    off_share: float,
    is_off: bool,
    moved_on: Sequence[str],
    is_limited: bool,
) -> str:
    """The shifts are worst first."""
    drifted, told = [shift for shift in columns if shift.drifted], []
    if len(drifted) == 1:
        told.append(f"Column {quoted(drifted[0].name)} drifted. {drifted[0].change}")
    elif drifted:
        names = listed((shift.name for shift in drifted), 3)
        told.append(f"{len(drifted):,} of {len(columns):,} columns drifted: {names}.")
        change = drifted[0].change
        told.append(f"In {quoted(drifted[0].name)}, {change[0].lower()}{change[1:]}")
    if moved := [shift for shift in predictions if shift.drifted]:
        names = listed((shift.name for shift in moved), 3)
        told.append(f"The predictions of {names} drifted. {moved[0].change}")
    elif predictions and (drifted or is_off):
        told.append("The predictions did not drift.")
    if is_off:
        share = words.percent(off_share).capitalize()
        off = f"{share} of the rows are off the manifold, where predictions cannot be trusted."
        told = [*told, off] if drifted else [off, "No one column explains that.", *told]
    elif moved and not drifted:
        told.append("No one column explains that.")
    if not told:
        told.append(f"No drift was found in {words.counted(n_rows, 'row')}.")
        if n_independent < FEW_ROWS <= n_rows:
            told.append("They are much like each other, so only a large change would show.")
        elif n_independent < FEW_ROWS:
            told.append("In so few, only a large change would show.")
    if moved_on:
        verb = "runs" if len(moved_on) == 1 else "run"
        told.append(f"{listed(moved_on, 3)} {verb} with time, which is not counted as drift.")
    if is_limited:
        told.append("This model has no summaries of its training rows, so some changes go unseen.")
    return " ".join(told)
