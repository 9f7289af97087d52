"""Explanations in the user's names and labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch

from lowfold.arrays import Floats
from lowfold.card import ModelCard
from lowfold.errors import InvalidInput, Notice, listed, quoted, whole_number
from lowfold.explanation.background import draw_background
from lowfold.explanation.explainer import Explainer
from lowfold.explanation.fit import fit_explainer
from lowfold.explanation.rows import Contributions, explain_rows
from lowfold.explanation.subjects import policy_subject, supervised_subject
from lowfold.policy.actions import Doses
from lowfold.policy.model import PolicyModel
from lowfold.preprocessing.categories import Levels
from lowfold.preprocessing.encoder import Encoder
from lowfold.serving.answers import AnswerField, Answers, Choice, Quantity, Ranked
from lowfold.spelling import Label
from lowfold.supervised.model import SupervisedModel
from lowfold.supervised.usable_rows import read_exposure

TOP = 30
"""The contributions that are given one by one, unless more or fewer are asked for."""

_OPTIONS = {"regression": {"target"}, "classification": {"label"}, "policy": {"label", "baseline"}}
_MEANINGS = {
    "target": "picks one of a regression's targets",
    "label": "picks a classifier's label or a policy's action",
    "baseline": "picks the action that a policy's is compared with",
}


@dataclass(frozen=True)
class Question:
    """What to explain. None leaves the choice to the model."""

    label: Label | None = None
    baseline: Label | None = None
    target: str | None = None
    top: int = TOP

    def check(self, task: str) -> None:
        if task not in _OPTIONS:
            raise cannot_explain(task)
        whole_number("top", self.top, 1)
        for name, meaning in _MEANINGS.items():
            if getattr(self, name) is not None and name not in _OPTIONS[task]:
                raise InvalidInput(
                    "invalid_argument",
                    f"`{name}` {meaning}, and this is a {task} model. Leave it out.",
                )


def cannot_explain(task: str) -> InvalidInput:
    return InvalidInput(
        "cannot_explain",
        f"This is a {task} model. Only regression, classification and policy models are explained.",
    )


class SupervisedExplanations:
    def __init__(self, card: ModelCard, model: SupervisedModel) -> None:
        self._card, self._model, self._subject = card, model, supervised_subject(model)

    @cached_property
    def _explainer(self) -> Explainer:
        return fit_explainer(self._subject)

    def __call__(self, frame: pd.DataFrame, question: Question) -> Answers:
        card, model = self._card, self._model
        question.check(card.task)
        positions, label = list(range(len(model.target_names))), question.label
        if question.target is not None:
            positions = [_position("target", question.target, model.target_names)]
        if card.labels and (label := card.positive if label is None else label) is not None:
            positions = [_position("label", label, card.labels)]
        predicted, outputs = model.predict(frame), np.tile(positions, (len(frame), 1))
        if predicted.chosen is not None and label is None:
            outputs = predicted.chosen[:, None]
        values = np.take_along_axis(predicted.values, outputs, axis=1)
        parts = explain_rows(self._subject, self._explainer, frame, outputs, question.top)
        scales = np.ones((len(frame), 1))
        if model.exposure:
            scales = read_exposure(frame, model.exposure)[:, None]
        # A row of which nothing is known gets the typical value, and no column has a say in it.
        is_read = (parts.unknown < 1) | (model.marginal is None)
        parts = replace(
            parts,
            base=np.where(is_read, parts.base * scales, values),
            values=parts.values * (scales * is_read)[..., None],
            rest=parts.rest * scales * is_read,
        )
        keys = (model.target_names,) if card.keyed and question.target is None else ()
        named = [Choice("label", card.labels, outputs[:, 0])] if card.labels else []
        return Answers(
            [*named, *_fields(card, model.encoder, parts, values, keys)],
            [notice for notice in predicted.warnings if notice.code != "no_intervals"],
        )


class PolicyExplanations:
    def __init__(self, card: ModelCard, model: PolicyModel) -> None:
        self._card, self._model = card, model
        self._baseline = model.effects.baseline if model.effects else _usual_action(model)
        self._subject = policy_subject(model, self._baseline)

    @cached_property
    def _explainer(self) -> Explainer:
        return fit_explainer(self._subject)

    def __call__(self, frame: pd.DataFrame, question: Question) -> Answers:
        model, labels, baseline = self._model, self._model.rule.actions.labels, self._baseline
        question.check(self._card.task)
        if question.baseline is not None:
            baseline = _position("baseline", question.baseline, labels)
        action = None if question.label is None else _position("label", question.label, labels)
        decided = model.decide(frame)
        actions = decided.chosen if action is None else np.full(len(frame), action)
        after_costs = model.rule.after_costs(torch.from_numpy(decided.expected_rewards)).numpy()
        gains = np.take_along_axis(after_costs, actions[:, None], 1) - after_costs[:, [baseline]]
        less = None if baseline == self._baseline else baseline
        given = (frame, actions[:, None], question.top, less)
        parts = explain_rows(self._subject, self._explainer, *given)
        warnings = decided.warnings
        if model.effects is None and question.baseline is None:
            message = (
                "A policy from Lowfold 0.1.0 does not know its job's baseline, so gains are over "
                f"{quoted(labels[baseline])}. To compare with another action, give `baseline`."
            )
            warnings = [*warnings, Notice("assumed_baseline", message)]
        fields = [
            Choice("action", labels, actions),
            Choice("baseline", labels, np.full(len(frame), baseline)),
            *_fields(self._card, model.encoder, parts, gains, ()),
        ]
        return Answers(fields, warnings)


@torch.no_grad()
def _usual_action(model: PolicyModel) -> int:
    """Return a job's default baseline: the middle dose, or the commonest action."""
    rule, logging = model.rule, model.rule.logging
    if isinstance(rule.actions, Doses):
        return len(rule.actions.labels) // 2
    none = torch.zeros(len(model.encoder.columns), dtype=torch.bool)
    rows = draw_background(policy_subject(model, 0), none, 512)
    return int(
        logging.propensities(logging.blend(rows) if logging.blend else rows).mean(0).argmax()
    )


def _position(option: str, given: Label, known: Sequence[Label]) -> int:
    """A query's options arrive as text, so they are matched as cells are."""
    if (position := int(Levels(known).find(pd.Series([str(given)]))[0])) < 0:
        raise InvalidInput(
            "unknown_target" if option == "target" else "unknown_label",
            f"`{option}` is {quoted(given)}, and the model has {listed(known, 10)}.",
        )
    return position


def _fields(
    card: ModelCard,
    encoder: Encoder,
    parts: Contributions,
    values: Floats,
    keys: tuple[Sequence[str], ...],
) -> list[AnswerField]:
    read = set(encoder.columns)
    names = pd.Index([column.name for column in card.columns if column.name in read])
    columns = names.get_indexer(pd.Index(encoder.columns))[parts.columns]
    return [
        Quantity("base", parts.base, keys),
        Quantity("value", values, keys),
        # Adding zero turns a negative one into the usual kind.
        Ranked("contributions", parts.values + 0.0, columns, names.tolist(), keys, "contribution"),
        Quantity("rest", parts.rest + 0.0, keys),
    ]
