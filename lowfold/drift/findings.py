"""The findings of a comparison, in a few plain sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lowfold.drift import words
from lowfold.drift.report import Shift
from lowfold.errors import listed, quoted

LACKS = (
    "This model was stored without summaries of its training rows, as by Lowfold 0.1.0. So it "
    "finds only large moves of a mean, cells far out of range, new categories, empty cells where "
    "there were none, and rows off the manifold.",
    "It cannot compare a column's spread or shape, the shares of known categories, the share of "
    "empty cells in a column that had some, or the predictions. Fit it again to get those.",
)
NOTABLE_SHARE = 0.1
"""A share off the manifold that needs a word even where it is no drift."""
FEW_ROWS = 100
"""With fewer independent rows on either side, a shift of half a deviation often goes unseen."""


@dataclass(frozen=True)
class Findings:
    columns: list[Shift]
    predictions: list[Shift]
    """Both are worst first."""
    off_share: float
    is_off: bool
    moved_on: Sequence[str]
    n_rows: int
    n_independent: float
    n_training: float | None
    """Independent ones too. None for a model with no summaries."""
    exposure: str | None

    @property
    def drifted(self) -> bool:
        return self.is_off or any(shift.drifted for shift in (*self.columns, *self.predictions))

    def summary(self) -> str:
        told = list(self._of_drift() if self.drifted else self._of_none())
        if not self.is_off and self.off_share >= NOTABLE_SHARE:
            share = words.percent(self.off_share).capitalize()
            told.append(
                f"{share} of the rows are off the manifold. That is no sure sign of drift here, "
                "since a fresh batch of this size could have as many."
            )
        if self.moved_on:
            verb = "runs" if len(self.moved_on) == 1 else "run"
            told.append(f"{listed(self.moved_on, 3)} {verb} with time, which does not count.")
        if self.n_training is None:
            told.append("This model has no summaries of its training rows, so it can miss changes.")
        return " ".join(told)

    def _of_drift(self) -> Iterator[str]:
        drifted = [shift.name for shift in self.columns if shift.drifted]
        worst = self.columns[0]
        if len(drifted) == 1:
            yield f"Column {quoted(worst.name)} drifted. {worst.change}"
        elif drifted:
            names = listed(drifted, 3)
            yield f"{len(drifted):,} of {len(self.columns):,} columns drifted: {names}."
            yield f"In {quoted(worst.name)}, {worst.change[0].lower()}{worst.change[1:]}"
        if self.is_off:
            share = words.percent(self.off_share).capitalize()
            yield f"{share} of the rows are off the manifold, where predictions cannot be trusted."
        if moved := [shift.name for shift in self.predictions if shift.drifted]:
            yield f"The predictions of {listed(moved, 3)} drifted. {self.predictions[0].change}"
            if self.exposure is not None:
                yield f"They are in proportion to {quoted(self.exposure)}, which is not compared."
        if not drifted:
            yield "No drift was found in any one column."
        if self.predictions and not moved:
            yield "No drift was found in the predictions."

    def _of_none(self) -> Iterator[str]:
        yield f"No drift was found in {self.n_rows:,} {'row' if self.n_rows == 1 else 'rows'}."
        if self.n_rows < FEW_ROWS:
            yield "In so few, only a large change would show."
        elif self.n_independent < FEW_ROWS:
            yield "They come in sets of like rows, so only a large change would show."
        elif self.n_training is not None and self.n_training < FEW_ROWS:
            yield "The model learnt from few different rows, so only a large change would show."
