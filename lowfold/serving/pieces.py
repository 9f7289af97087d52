"""Answer for a table a piece at a time, since its answers can be many times its own size."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from lowfold.policy.effects import PARTS
from lowfold.serving.answers import Answers
from lowfold.serving.explaining import Question
from lowfold.serving.served import Served
from lowfold.supervised.model import SupervisedModel
from lowfold.supervised.usable_rows import read_exposure

PIECE_CELLS = 250_000
"""The outputs computed at once. Each piece takes a few copies of them, and a step a column."""
EXPLAINED_ROWS = 128
"""Explained at once, in a few seconds at most."""


def count_outputs(card: Mapping[str, Any], gradients: bool = False) -> int:
    """Return the most cells that a model's answer has for one row, from its card's fields."""
    per_gradient = len(card["columns"]) * gradients
    if labels := card["labels"]:  # The choice, and a probability each.
        answer = 1 + len(labels) + per_gradient
        if card["task"] == "policy":  # A reward each, `extrapolated`, and the effects.
            answer += len(labels) + 1 + len(PARTS) * (len(labels) - 1)
    elif card["task"] == "construction":
        answer = 1 + per_gradient
    else:  # A value between two bounds.
        answer = len(card["targets"]) * (3 + len(card.get("quantiles", ())) + per_gradient)
    return answer + 2  # The distance from the manifold, and whether it is off it.


def count_explained(card: Mapping[str, Any], question: Question) -> int:
    """Return the cells of one row's explanation, or refuse a question that does not suit."""
    question.check(card["task"])
    n_columns, is_keyed = len(card["columns"]), card["keyed"] and question.target is None
    each = 3 + (n_columns if n_columns <= question.top else 2 * question.top)
    return each * (len(card["targets"]) if is_keyed else 1) + 2 * bool(card["labels"])


def explain_in_pieces(served: Served, frame: pd.DataFrame, question: Question) -> Iterator[Answers]:
    """Yield the explanations of a few rows at a time, each with the whole table's warnings."""
    piece_rows = min(PIECE_CELLS // count_explained(vars(served.card), question), EXPLAINED_ROWS)
    return _in_pieces(
        served, frame, max(piece_rows, 1), lambda rows: served.explain(rows, question)
    )


def predict_in_pieces(
    served: Served,
    frame: pd.DataFrame,
    piece_rows: int,
    *,
    gradients: bool = False,
    threshold: float | None = None,
) -> Iterator[Answers]:
    """Yield the answers to `piece_rows` rows at a time, each with the whole table's warnings."""
    predict = partial(served.predict, gradients=gradients, threshold=threshold)
    return _in_pieces(served, frame, piece_rows, predict)


def _in_pieces(
    served: Served, frame: pd.DataFrame, piece_rows: int, answer: Callable[[pd.DataFrame], Answers]
) -> Iterator[Answers]:
    if len(frame) <= piece_rows:
        yield answer(frame)
        return
    model, warnings = served.model, None
    if isinstance(model, SupervisedModel) and model.exposure is not None:
        read_exposure(frame, model.exposure)  # Its refusal counts the bad rows.
    model.encoder.require_short_texts(frame)
    for start in range(0, len(frame), piece_rows):
        piece = frame.iloc[start : start + piece_rows]
        answers = answer(piece)
        if warnings is None:
            of_rows = model.encoder.unseen(piece)
            of_model = [notice for notice in answers.warnings if notice not in of_rows]
            warnings = [*model.encoder.unseen(frame), *of_model]
        yield replace(answers, warnings=warnings)
