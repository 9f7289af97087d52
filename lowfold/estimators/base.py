"""What `Regressor` and `Classifier` share: their parameters, and the steps of a job."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from lowfold.card import ColumnType
from lowfold.control import Effort
from lowfold.errors import InvalidInput, Notice
from lowfold.estimators.arguments import (
    factorized,
    features_frame,
    is_labelled,
    one_per_row,
    read_weights,
)
from lowfold.estimators.names import ColumnNames, renamed
from lowfold.estimators.settings import read_control, read_options
from lowfold.estimators.torch_state import torch_defaults
from lowfold.fitting.bounds import require_features_or_exclude
from lowfold.fitting.plan import (
    Remedies,
    SupervisedChoice,
    SupervisedTask,
    check_targets,
    make_plan,
)
from lowfold.fitting.supervised import fit_plan, result_fields, saved_model
from lowfold.frames.column_types import (
    FrameColumn,
    frame_columns,
    periods_as_dates,
    read_typed,
    unconverted_text,
    with_types,
)
from lowfold.frames.lists import uneven_lists, unused_positions
from lowfold.learners.options import Network
from lowfold.losses.choice import LossName
from lowfold.serving.explaining import Question
from lowfold.serving.loading import LoadedModel
from lowfold.spelling import distinct_names
from lowfold.supervised.goal import Goal, SplitName
from lowfold.supervised.model import Prediction
from lowfold.supervised.preparation import FEWEST_ROWS

REMEDIES = Remedies(
    for_labels="Use `lowfold.Classifier`, or `pd.to_numeric` if it holds amounts.",
    for_amounts='Use `lowfold.Regressor`, or give y the dtype "category" if they are labels.',
)

ColumnList = Sequence[str | int]


@dataclass(frozen=True)
class TrainingRows:
    """`X`, under the names that the model will know its columns by."""

    frame: pd.DataFrame
    columns: ColumnNames

    def free_names(self, names: Sequence[str]) -> list[str]:
        """Return names for further columns, numbered where `X` has them already."""
        return distinct_names(names, taken=self.columns.names.tolist())


# scikit-learn reads the parameters off `__init__`, which each subclass would have to repeat.
@dataclass(kw_only=True, eq=False, repr=False)
class SupervisedEstimator(BaseEstimator):  # type: ignore[misc]
    """The parameters are a job's, with the same defaults. `random_state` is its `seed`."""

    _task: ClassVar[SupervisedTask]

    effort: Effort = "standard"
    random_state: int | np.random.RandomState | np.random.Generator | None = 0
    confidence: float = 0.95
    time_budget_s: float | None = None
    features: ColumnList | None = None
    exclude: ColumnList = ()
    categorical: ColumnList = ()
    time: str | int | None = None
    split: SplitName = "auto"
    risk_curve: bool = True
    network: Network = "auto"
    sizing: str = "auto"
    constraints: Mapping[str, float] | None = None
    intrinsic_dim: float | None = None
    smoothness: float = 2.0
    device: str = "auto"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole model to one safetensors file, which `lowfold.load` opens."""
        check_is_fitted(self)
        self.model_.save(path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        # A fit that meets its deadline stops wherever the clock finds it.
        tags.non_deterministic = self.time_budget_s is not None
        return tags

    def _training_rows(self, X: Any, y: Any) -> TrainingRows:
        frame, name = features_frame(X), type(self).__name__
        if y is None:
            raise InvalidInput(
                "no_target", f"{name} requires y to be passed, but the target y is None."
            )
        if len(frame) < FEWEST_ROWS:
            raise InvalidInput(
                "too_few_rows", f"X has {len(frame)} sample(s). A fit needs at least {FEWEST_ROWS}."
            )
        columns = ColumnNames.of(frame.columns if is_labelled(X) else None, frame.shape[1])
        frame = renamed(frame, columns.names).reset_index(drop=True)
        return TrainingRows(periods_as_dates(frame), columns)

    def _fit(
        self,
        rows: TrainingRows,
        targets: Sequence[FrameColumn],
        keyed: bool,
        sample_weight: Any,
        groups: Any,
        goal: Goal,
        loss: LossName = "auto",
        exposure: str | None = None,
    ) -> list[Notice]:
        """Set the fitted attributes, and return what to warn of."""
        parameters, frame = self.get_params(deep=False), rows.frame
        options, control = read_options(parameters), read_control(parameters)
        in_x, names = list(frame_columns(frame)), [target.name for target in targets]
        weight_name, group_name = distinct_names(
            ["sample_weight", "groups"], taken=[*frame.columns.tolist(), *names]
        )
        beside = {target.name: target for target in targets}
        if sample_weight is not None:
            cells = one_per_row("sample_weight", sample_weight, len(frame))
            weights, kind = pd.Series(read_weights(cells, len(frame))), _type_or(cells, "number")
            beside[weight_name] = FrameColumn(weight_name, kind, lambda: weights)
        if groups is not None:
            cells = one_per_row("groups", groups, len(frame))
            codes, kind = pd.Series(factorized("groups", cells)[0]), _type_or(cells, "category")
            beside[group_name] = FrameColumn(group_name, kind, lambda: codes.mask(codes < 0))

        resolve = rows.columns.resolve
        choice = SupervisedChoice(
            task=self._task,
            target=names if keyed else names[0],
            features=None if self.features is None else resolve("features", self.features),
            exclude=resolve("exclude", self.exclude),
            categorical=resolve("categorical", self.categorical),
            weight=None if sample_weight is None else weight_name,
            group=None if groups is None else group_name,
            time=None if self.time is None else rows.columns.resolve_one("time", self.time),
            exposure=exposure,
            loss=loss,
            goal=goal,
        )
        require_features_or_exclude(choice.features, choice.exclude)
        summaries = [*in_x, *beside.values()]
        check_targets(choice, summaries, len(frame), REMEDIES)
        plan = make_plan(choice, summaries)

        def read(types: Mapping[str, ColumnType]) -> pd.DataFrame:
            typed = read_typed(frame, {n: kind for n, kind in types.items() if n not in beside})
            return pd.concat([typed, *(c.cells.rename(c.name) for c in beside.values())], axis=1)

        with torch_defaults(control.device):
            fit = fit_plan(plan, read, control, options)
            result, model = result_fields(plan, fit), LoadedModel(saved_model(plan, fit))
        self.result_, self.model_, self._columns = _as_json(result), model, rows.columns
        self.n_features_in_ = frame.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        labels = rows.columns.labels
        if labels is not None and all(isinstance(label, str) for label in labels):
            self.feature_names_in_ = np.array(labels, dtype=object)

        guessed = set(plan.roles.features).difference(choice.categorical)
        texts = [c.name for c in in_x if c.type == "category" and c.name in guessed]
        lists = {c.block for c in in_x if c.block and c.name in guessed}
        return [*uneven_lists(frame, lists), *unconverted_text(frame, texts), *fit.warnings]

    def _predict(
        self, X: Any, *, intervals: bool = False, threshold: float | None = None
    ) -> Prediction:
        typed, unused = self._read(X)
        with torch_defaults():
            prediction: Prediction = self.model_.served.model.predict(typed, threshold=threshold)
        notices = [n for n in prediction.warnings if intervals or n.code != "no_intervals"]
        return replace(prediction, warnings=[*unused, *notices])

    def _explain(self, X: Any, question: Question) -> tuple[pd.DataFrame, list[Notice]]:
        typed, unused = self._read(X)
        with torch_defaults():
            answers = self.model_.served.explain(typed, question)
        index = X.index if isinstance(X, pd.DataFrame | pd.Series) else range(len(typed))
        return answers.frame().set_axis(index), [*unused, *answers.warnings]

    def _read(self, X: Any) -> tuple[pd.DataFrame, list[Notice]]:
        check_is_fitted(self)
        card, name = self.model_.card, type(self).__name__
        frame = self._columns.match(features_frame(X), is_labelled(X), name, card.padded)
        return with_types(frame, card.columns, card.padded), [*unused_positions(frame, card)]


def _type_or(cells: pd.Series, otherwise: ColumnType) -> ColumnType:
    """Return the type that an upload would give these cells, which `evaluate` reads them as."""
    types: dict[str, ColumnType] = {"i": "integer", "u": "integer", "f": "number"}
    return types.get(cells.dtype.kind, otherwise)


def _as_json(result: Mapping[str, Any]) -> dict[str, Any]:
    """As in the service's answers, a number that is not finite becomes None."""
    text = json.dumps(result, default=asdict)
    document: dict[str, Any] = json.loads(text, parse_constant=lambda constant: None)
    return document
