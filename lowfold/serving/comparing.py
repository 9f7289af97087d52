"""Judge two stored models on the same rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd

from lowfold.card import ModelCard
from lowfold.construction.model import AccuracyEvaluation, ConstructedModel
from lowfold.errors import InvalidInput, Notice, listed, quoted
from lowfold.preprocessing.targets import ClassTarget
from lowfold.serving.served import Served
from lowfold.supervised.contest import Contestant, judge, on_same_rows
from lowfold.supervised.evaluation import SupervisedEvaluation, row_weights
from lowfold.supervised.judged_rows import judged_rows
from lowfold.supervised.metrics import Metrics, RegressionMetrics
from lowfold.supervised.verdict import Verdict, give_verdict

_PREDICTS = {"regression": "numbers", "construction": "numbers", "classification": "labels"}


@dataclass(frozen=True)
class Side:
    """A model, with the rows as it reads them."""

    served: Served
    frame: pd.DataFrame
    title: str

    @property
    def weight(self) -> str | None:
        name: str | None = getattr(self.served.model, "weight", None)
        return name if name in self.frame else None


@dataclass(frozen=True)
class Comparison:
    evaluation: SupervisedEvaluation | AccuracyEvaluation
    """Of the first model, on the rows that judge both."""
    other_metrics: Metrics
    difference: Metrics
    metric: str
    """The one that the verdict rests on."""
    verdict: Verdict


def require_comparable(first: ModelCard, second: ModelCard) -> None:
    cards = first, second
    if tasks := [card.task for card in cards if card.task not in _PREDICTS]:
        remedy = 'Run a "policy_evaluation" job for each.' if tasks[0] == "policy" else ""
        raise InvalidInput(
            "cannot_compare",
            f"Only models that predict a target can be compared, and one of these is a {tasks[0]} "
            f"model. {remedy}".strip(),
        )
    ours, theirs = ([column.name for column in card.targets] for card in cards)
    if set(ours) != set(theirs) or _PREDICTS[first.task] != _PREDICTS[second.task]:
        raise InvalidInput(
            "cannot_compare",
            f"This model predicts {listed(ours)} as {_PREDICTS[first.task]}, and the one in "
            f"`against` {listed(theirs)} as {_PREDICTS[second.task]}. Name a model that predicts "
            "the same.",
        )


def compare_served(first: Side, second: Side) -> Comparison:
    """Both frames hold the same rows. The weights are the first model's, or else the second's."""
    require_comparable(first.served.card, second.served.card)
    if len(first.frame) != len(second.frame):
        raise InvalidInput(
            "cannot_compare",
            f"Read for each model's columns, the file has {len(first.frame):,} and "
            f"{len(second.frame):,} rows. Remove any lines that are not rows of the table.",
        )
    weighing = first if first.weight else second
    ours, theirs = on_same_rows(*(_contestant(side, weighing.weight) for side in (first, second)))
    rows = ours.rows
    contest = judge(ours, theirs, row_weights(weighing.frame, weighing.weight, rows.positions))
    warnings = list(_warnings(first, second, contest.first.warnings, contest.second.warnings))
    evaluation: SupervisedEvaluation | AccuracyEvaluation = replace(
        contest.first, warnings=warnings
    )
    if isinstance(model := first.served.model, ConstructedModel):
        assert isinstance(contest.first.metrics, RegressionMetrics)
        tame = rows.among(rows.positions[~rows.wild[:, 0]])
        accuracy = model.accuracy(tame.truth[:, 0], tame.values[:, 0], tame.groups)
        evaluation = AccuracyEvaluation(
            **vars(replace(accuracy, metrics=contest.first.metrics)),
            n_rows=contest.first.n_rows,
            n_seen_in_training=rows.n_seen_in_training,
            warnings=warnings,
        )
    verdict = give_verdict(contest, second.title)
    return Comparison(
        evaluation, contest.second.metrics, contest.difference, contest.metric, verdict
    )


def _contestant(side: Side, weight: str | None) -> Contestant:
    model = side.served.model
    try:
        if isinstance(model, ConstructedModel):
            rows = model.judged_rows(side.frame)
            return Contestant(rows, (model.target,), model.confidence, finds_wild=False)
        rows = judged_rows(model, side.frame, weight if weight == side.weight else None)
    except InvalidInput as error:
        raise InvalidInput(error.code, f"For {quoted(side.title)}: {error.detail}") from None
    loss = None if model.other_heads else model.loss
    classes = model.target if isinstance(model.target, ClassTarget) else None
    return Contestant(rows, model.target_names, model.confidence, loss, classes, model.decision)


def _warnings(
    first: Side, second: Side, ours: list[Notice], theirs: list[Notice]
) -> Iterator[Notice]:
    """Say which model a warning is about, unless it is about both."""
    shared = [notice for notice in ours if notice in theirs]
    yield from shared
    weight = first.weight or second.weight
    for side, notices in ((first, ours), (second, theirs)):
        for notice in notices:
            if notice not in shared and not (notice.code == "unweighted" and weight):
                yield Notice(notice.code, f"For {quoted(side.title)}: {notice.message}")
    if weight and first.weight != second.weight:
        yield Notice(
            "shared_weights",
            f"The models were not weighted alike. Both are judged with {quoted(weight)}.",
        )
