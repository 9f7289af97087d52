"""The labelled rows that may judge a model, with what it predicts for them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from lowfold.arrays import Flags, Floats, Integers
from lowfold.errors import InvalidInput, Notice, listed, quoted
from lowfold.preprocessing.blanking import holds_code
from lowfold.preprocessing.conventions import Conventions
from lowfold.preprocessing.encoder import require_columns
from lowfold.preprocessing.missing_codes import is_unmistakable
from lowfold.preprocessing.targets import ClassTarget, read_numbers
from lowfold.selection.replicates import find_replicates
from lowfold.selection.splits import find_groups
from lowfold.supervised.dataset import Roles
from lowfold.supervised.fresh_rows import find_fresh_rows
from lowfold.supervised.model import Prediction, SupervisedModel
from lowfold.supervised.preparation import FEWEST_ROWS
from lowfold.supervised.target_cells import (
    Codes,
    cells_with,
    find_target_codes,
    labelled_rows,
    without_wild,
)
from lowfold.supervised.usable_rows import read_exposure

CLOSE = 0.25
"""A value that the model predicts to within this share of it is no slip."""


@dataclass(frozen=True)
class JudgedRows:
    """Each array has an entry for each row that is labelled, and that the model did not learn."""

    positions: Integers
    """Where each row is in the frame, in order."""
    truth: Floats
    """(rows, targets) with NaN for a cell that is empty, or (rows, 1) of class numbers."""
    wild: Flags
    """The cells of the truth that look like slips."""
    values: Floats
    """(rows, targets), or (rows, classes) of probabilities."""
    groups: Integers
    trained_on: tuple[int, ...]
    """The places in the frame of the rows that are left out because the model learnt them."""
    n_seen_in_training: int
    warnings: list[Notice]
    chosen: Integers | None = None
    inside: Flags | None = None
    """(rows, targets): whether the truth is within its prediction interval."""
    exposure: Floats | None = None

    @property
    def tame_truth(self) -> Floats:
        return np.where(self.wild, np.nan, self.truth)

    def among(self, positions: Integers) -> Self:
        """Return just the rows at these places in the frame."""
        kept = np.isin(self.positions, positions)
        arrays = {name: v[kept] for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **arrays)  # type: ignore[arg-type]


def judged_rows(model: SupervisedModel, frame: pd.DataFrame, weight: str | None) -> JudgedRows:
    """Leave out and group the rows as the fit did. Those with no `weight` are left out too."""
    names, n_given = model.target_names, len(frame)
    require_columns(frame, [*model.columns, *names])
    model.encoder.require_short_texts(frame)
    group = model.group if model.group in frame else None
    roles = Roles(tuple(model.encoder.columns), names, weight=weight, group=group)
    frame = frame.reset_index(drop=True)
    codes, real = _target_codes(model, frame, roles)
    frame, usable, warnings = labelled_rows(frame, roles, codes)
    frame, warnings = _exposed_rows(model, frame[usable], n_given, warnings)
    if frame.empty:
        reasons = "".join(f" {notice.message}" for notice in warnings)
        raise InvalidInput("no_fresh_rows", f"No row is left to judge the model by.{reasons}")
    predicted, truth = model.predict(frame), _truth(model, frame)
    fresh = find_fresh_rows(n_given, predicted, truth, model.seen, model.repeats_by_chance)
    warnings += [*fresh.warnings, *_mismatches(model, frame, truth)]

    marks, inside = fresh.marks, None
    if predicted.lower is not None and predicted.upper is not None:
        inside = ((predicted.lower <= truth) & (truth <= predicted.upper))[marks]
    is_real = (cells_with(real, names, truth) | _as_predicted(predicted, truth))[marks]
    trained_on, frame, truth = frame.index[~marks], frame[marks], truth[marks]
    groups = find_groups(fresh.groups, frame[group] if group else None, len(frame))
    exposure = read_exposure(frame, model.exposure) if model.exposure else None
    tame, groups = _inspected(model, frame, truth, is_real, exposure, groups)
    return JudgedRows(
        positions=frame.index.to_numpy(),
        truth=truth,
        wild=np.isnan(tame) & ~np.isnan(truth),
        values=predicted.values[marks],
        groups=groups,
        trained_on=tuple(trained_on),
        n_seen_in_training=fresh.n_seen_in_training,
        warnings=[*warnings, *_negative_targets(model, frame, tame)],
        chosen=None if predicted.chosen is None else predicted.chosen[marks],
        inside=inside,
        exposure=exposure,
    )


def _target_codes(model: SupervisedModel, frame: pd.DataFrame, roles: Roles) -> tuple[Codes, Codes]:
    """Return the codes and the real values that look like them. What training decided stands."""
    learnt = dict(zip(roles.targets, model.target_codes, strict=False))
    missing = {name: dict.fromkeys(codes, 0) for name, codes in learnt.items()}
    for code in model.encoder.missing:
        for name in code.columns:
            missing.setdefault(name, {})[code.value] = 0
    classifies = isinstance(model.target, ClassTarget)
    found, explained = find_target_codes(frame, roles, Conventions(missing), classifies)
    codes, real = {}, {}
    for name, suspects in found.items():
        kept = [code for code in suspects if _may_predict(model, frame, name, code)]
        codes[name] = tuple(sorted({*suspects}.difference(kept).union(learnt.get(name, ()))))
        real[name] = (*explained[name], *kept)
    return codes, real


def _may_predict(model: SupervisedModel, frame: pd.DataFrame, name: str, value: float) -> bool:
    """Say whether a value is one of the model's classes, or within the limits of its answers."""
    target = next(head.target for head in model.heads if name in head.target.names)
    if isinstance(target, ClassTarget):
        return value in target.labels
    position = target.names.index(name)
    low, high = float(target.low[position]), float(target.high[position])
    if value < 0 and is_unmistakable(value, high):
        return False
    if model.exposure:
        holders = holds_code(read_numbers(frame, [name])[:, 0], value)
        value /= max(float(np.median(read_exposure(frame[holders], model.exposure))), 1e-30)
    return low <= value <= high


def _exposed_rows(
    model: SupervisedModel, frame: pd.DataFrame, n_given: int, warnings: list[Notice]
) -> tuple[pd.DataFrame, list[Notice]]:
    """Leave out the rows without exposure, for which any model predicts zero."""
    if model.exposure is None or (exposed := read_exposure(frame, model.exposure) > 0).all():
        return frame, warnings
    message = f"Left out {(~exposed).sum()} of {n_given} rows: {quoted(model.exposure)} is zero."
    return frame[exposed], [*warnings, Notice("zero_exposure", message)]


def _as_predicted(predicted: Prediction, truth: Floats) -> Flags:
    """Mark the cells that the model expects, however they stand out among the rows sent."""
    if predicted.chosen is not None:
        return np.zeros(truth.shape, dtype=np.bool_)
    return np.asarray(abs(truth - predicted.values) <= CLOSE * abs(truth))


def _negative_targets(
    model: SupervisedModel, frame: pd.DataFrame, truth: Floats
) -> Iterator[Notice]:
    never_negative = {n for h in model.heads if h.loss.least is not None for n in h.target.names}
    for name, values in zip(model.target_names, truth.T, strict=True):
        if name in never_negative and len(at := np.flatnonzero(values < 0)):
            others = f", the first of {len(at):,} such rows" if len(at) > 1 else ""
            yield Notice(
                "negative_target",
                f"Target {quoted(name)} has {values[at[0]]:g} in row {frame.index[at[0]] + 1}"
                f"{others}. The model is for values of zero or more, so there is no deviance.",
            )


def _mismatches(model: SupervisedModel, frame: pd.DataFrame, truth: Floats) -> Iterator[Notice]:
    if model.weight is not None and model.weight not in frame:
        message = (
            f"The model was fitted with the weights in {quoted(model.weight)}, which these rows "
            "lack, so each counts the same. Add that column to compare with the job's figures."
        )
        yield Notice("unweighted", message)
    if isinstance(model.target, ClassTarget) and (truth < 0).any():
        unknown = listed(frame[model.target.names[0]][truth[:, 0] < 0].unique())
        yield Notice("unseen_label", f"The model has no class {unknown}. Such rows count as wrong.")


def _inspected(
    model: SupervisedModel,
    frame: pd.DataFrame,
    truth: Floats,
    real: Flags,
    exposure: Floats | None,
    groups: Integers,
) -> tuple[Floats, Integers]:
    """Return the truth without its wild cells, and the groups with any replicates joined."""
    classifies, positions = isinstance(model.target, ClassTarget), frame.index.to_numpy()
    if len(frame) < FEWEST_ROWS or (classifies and not model.has_replicates):
        return truth, groups
    encoded = model.encoder.encode(frame)
    rows = encoded.matrix
    if model.has_replicates:
        features = frame[model.encoder.columns]
        given = (features, model.encoder, rows, truth, classifies, (), groups)
        groups = found.groups if (found := find_replicates(*given, positions)) else groups
    if classifies:
        return truth, groups
    truth, _ = without_wild(
        model.target_names, model.encoder, rows, truth, real, exposure, groups, positions
    )
    return truth, groups


def _truth(model: SupervisedModel, frame: pd.DataFrame) -> Floats:
    if isinstance(model.target, ClassTarget):
        return model.target.read(frame)
    return read_numbers(frame, model.target_names)
