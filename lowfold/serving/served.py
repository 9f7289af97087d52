"""Each kind of stored model, answering for columns that already have the card's types."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar, cast

import pandas as pd

from lowfold.card import ModelCard, SavedModel, cannot_predict
from lowfold.construction.model import AccuracyEvaluation, ConstructedModel
from lowfold.distribution.model import DistributionModel
from lowfold.drift.report import Drift
from lowfold.errors import InvalidInput
from lowfold.policy.effects import PARTS
from lowfold.policy.model import Decisions, PolicyModel
from lowfold.preprocessing.targets import ClassTarget
from lowfold.serving.answers import (
    Absent,
    AnswerField,
    Answers,
    Choice,
    Quantity,
    by_label,
    class_fields,
    gradient_fields,
    label_text,
    placement_fields,
)
from lowfold.serving.conditions import read_conditions
from lowfold.serving.explaining import (
    PolicyExplanations,
    Question,
    SupervisedExplanations,
    cannot_explain,
)
from lowfold.spelling import number_text
from lowfold.storage import for_serving, malformed, unpack
from lowfold.supervised.decisions import check_threshold
from lowfold.supervised.evaluation import SupervisedEvaluation, evaluate
from lowfold.supervised.model import SupervisedModel

ModelT = TypeVar("ModelT")


class _Watched(Protocol):
    def drift(self, frame: pd.DataFrame) -> Drift: ...


@dataclass(frozen=True, eq=False)
class ServedModel(Generic[ModelT]):
    """A model in memory, which threads may share. It refuses what its kind does not override."""

    card: ModelCard
    model: ModelT

    def predict(
        self, frame: pd.DataFrame, *, gradients: bool = False, threshold: float | None = None
    ) -> Answers:
        """Predict each row. Raises `InvalidInput` naming any column that is absent."""
        raise cannot_predict()

    def evaluate(self, frame: pd.DataFrame) -> SupervisedEvaluation | AccuracyEvaluation:
        """Measure the error on those labelled rows that the model did not learn from."""
        raise cannot_predict()

    def explain(self, frame: pd.DataFrame, question: Question) -> Answers:
        """Give each column's contribution to each row's prediction."""
        self.card.require_predictor()
        raise cannot_explain(self.card.task)

    def drift(self, frame: pd.DataFrame) -> Drift:
        """Compare the rows with those that the model learnt from."""
        self.card.require_predictor()
        return cast(_Watched, self.model).drift(frame)

    def sample(self, n_rows: int, seed: int, where: Mapping[str, object]) -> Iterator[pd.DataFrame]:
        """Return the rows in blocks. Any `InvalidInput` is raised by this call, not by a block."""
        raise InvalidInput(
            "cannot_sample",
            f'This is a {self.card.task} model. Only one from a "distribution" job generates rows.',
        )


class ServedSupervised(ServedModel[SupervisedModel]):
    def predict(
        self, frame: pd.DataFrame, *, gradients: bool = False, threshold: float | None = None
    ) -> Answers:
        model = self.model
        rows = model.predict(frame, gradients=gradients, threshold=threshold)
        keys = (model.target_names,) if self.card.keyed and rows.chosen is None else ()
        fields: list[AnswerField]
        if isinstance(model.target, ClassTarget) and rows.chosen is not None:
            fields = class_fields(model.target.labels, rows.chosen, rows.values)
        else:
            fields = [Quantity("value", rows.values, keys)]
            fields += [
                Absent(name, len(frame), keys) if ends is None else Quantity(name, ends, keys)
                for name, ends in (("lower", rows.lower), ("upper", rows.upper))
            ]
        if model.quantiles and rows.quantiles is not None:
            levels = [number_text(level) for level in model.quantiles.levels]
            fields.append(Quantity("quantiles", rows.quantiles, (*keys, levels), "quantile"))
        fields += gradient_fields(rows.gradients, *keys, self.model.encoder.numbers)
        return Answers([*fields, *placement_fields(rows)], rows.warnings)

    def evaluate(self, frame: pd.DataFrame) -> SupervisedEvaluation:
        return evaluate(self.model, frame)

    def explain(self, frame: pd.DataFrame, question: Question) -> Answers:
        return self._explanations(frame, question)

    @cached_property
    def _explanations(self) -> SupervisedExplanations:
        return SupervisedExplanations(self.card, self.model)


class ServedConstruction(ServedModel[ConstructedModel]):
    def predict(
        self, frame: pd.DataFrame, *, gradients: bool = False, threshold: float | None = None
    ) -> Answers:
        check_threshold(threshold, None)
        rows = self.model.predict(frame, gradients=gradients)
        fields = [
            Quantity("value", rows.values),
            *placement_fields(rows),
            *gradient_fields(rows.gradients, self.model.encoder.numbers),
        ]
        return Answers(fields, rows.warnings)

    def evaluate(self, frame: pd.DataFrame) -> AccuracyEvaluation:
        return self.model.evaluate(frame)


class ServedPolicy(ServedModel[PolicyModel]):
    def predict(
        self, frame: pd.DataFrame, *, gradients: bool = False, threshold: float | None = None
    ) -> Answers:
        check_threshold(threshold, None)
        rows, labels = self.model.decide(frame, gradients=gradients), self.model.rule.actions.labels
        fields = [
            Choice("action", labels, rows.chosen),
            by_label("probabilities", "probability", labels, rows.probabilities),
            by_label("expected_rewards", "expected_reward", labels, rows.expected_rewards),
            *gradient_fields(rows.gradients, self.model.encoder.numbers),
            *placement_fields(rows),
            Quantity("extrapolated", rows.extrapolated),
            self._effects(rows),
        ]
        return Answers(fields, rows.warnings)

    def explain(self, frame: pd.DataFrame, question: Question) -> Answers:
        return self._explanations(frame, question)

    @cached_property
    def _explanations(self) -> PolicyExplanations:
        return PolicyExplanations(self.card, self.model)

    def _effects(self, rows: Decisions) -> AnswerField:
        bands, labels = self.model.effects, self.model.rule.actions.labels
        if bands is None or rows.effects is None:
            return Absent("effects", len(rows.chosen), ())
        actions = [label_text(labels[action]) for action in bands.others]
        return Quantity("effects", rows.effects, (actions, PARTS), "effect")

    def evaluate(self, frame: pd.DataFrame) -> SupervisedEvaluation:
        raise InvalidInput(
            "use_policy_evaluation",
            "Judging a policy takes models of the new log's rewards and actions. Upload the log, "
            'and run a job with "task": "policy_evaluation" and this `model_id`.',
        )


class ServedDistribution(ServedModel[DistributionModel]):
    def sample(self, n_rows: int, seed: int, where: Mapping[str, object]) -> Iterator[pd.DataFrame]:
        return self.model.sample(n_rows, seed, read_conditions(self.model, where))


Served = ServedModel[Any]


def serve(saved: SavedModel) -> Served:
    """Rebuild a stored model, in the precision that it answers in."""
    match model := unpack(object, saved.description, saved.weights):
        case SupervisedModel():
            return ServedSupervised(saved.card, for_serving(model))
        case ConstructedModel():
            return ServedConstruction(saved.card, for_serving(model))
        case PolicyModel():
            return ServedPolicy(saved.card, for_serving(model))
        case DistributionModel():
            return ServedDistribution(saved.card, model)
    raise malformed("its description is not that of a whole model")
