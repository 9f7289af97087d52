"""The specs and results of the policy tasks."""

from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from app.tasks.contract import Schema
from app.tasks.fitting import SizedSpec
from lowfold.control import CurvePoint
from lowfold.geometry.summary import GeometrySummary
from lowfold.intervals import Interval
from lowfold.policy.evaluation import Estimators
from lowfold.policy.goal import Goal
from lowfold.policy.results.budgets import BudgetPoint, LimitsUsed
from lowfold.policy.results.extrapolation import Extrapolation
from lowfold.policy.results.gains import Confounding, QiniPoint
from lowfold.policy.results.heterogeneity import Heterogeneity
from lowfold.policy.results.overlap import Overlap
from lowfold.policy.results.references import Regret
from lowfold.policy.results.report import ActionValue, DosePoint, Effect, Share
from lowfold.policy.results.tree import Tree
from lowfold.policy.truth import PolicyTruth
from lowfold.risk_curve import RiskCurve
from lowfold.spelling import Label


class LogSpec(SizedSpec):
    features: list[str] | None = Field(None, min_length=1)
    """Required: the columns that were known before the action was chosen."""
    action: str
    """The column that holds what each row was given."""
    reward: str
    """The number column that holds what came of it."""
    direction: Literal["maximize", "minimize"] = "maximize"
    """Whether more of `reward` is better."""
    action_type: Literal["discrete", "continuous"] | None = None
    """Required where the action is a number with more than two values."""
    propensity: str | dict[str, Annotated[float, Field(gt=0, lt=1)]] | None = None
    """A column with the logged action's probability (its density, for a dose), or each action's
    probability in a trial. By default it is estimated."""
    costs: dict[str, Annotated[float, Field(ge=-1e70, le=1e70)]] = Field({})
    """What giving each action costs, in the reward's units."""
    baseline: Label | None = None
    """The action that others are compared with. By default the commonest, or the middle dose."""
    unsupported: Literal["avoid", "extrapolate"] = "avoid"
    """With `extrapolate`, the rule may give an action to rows of a kind that almost never got it.
    Those rows are counted and marked, and left out of every value and bound."""

    @model_validator(mode="after")
    def _trial_adds_up(self) -> Self:
        if isinstance(self.propensity, dict) and abs(sum(self.propensity.values()) - 1) > 0.015:
            raise ValueError("The probabilities in `propensity` must add up to 1.")
        return self

    def goal(self) -> Goal:
        return Goal(
            sign=1 if self.direction == "maximize" else -1,
            costs=self.costs,
            baseline=self.baseline,
            extrapolates=self.unsupported == "extrapolate",
        )


class PolicySpec(LogSpec):
    """Learn from a log which action to give each row, with its value and bounds on its regret."""

    task: Literal["policy"]
    """What to do."""
    max_share: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field({})
    """The greatest share of rows that may get each action."""
    budget: float | None = Field(None, ge=-1e70, le=1e70)
    """The most that the rule's `costs` may average over rows."""
    temperature: float | None = Field(None, ge=1e-12, le=1e15)
    """How soft `probabilities` are, in the reward's units. By default it falls with the rows."""

    def goal(self) -> Goal:
        return replace(
            super().goal(),
            max_share=self.max_share,
            budget=self.budget,
            temperature=self.temperature,
        )


class PolicyEvaluationSpec(LogSpec):
    """Measure from a log what a given policy is worth."""

    task: Literal["policy_evaluation"]
    """What to do."""
    policy_column: str | None = None
    """A column with the action that the policy gives each row."""
    model_id: str | None = None
    """Or a stored policy, or an alias of one."""

    @model_validator(mode="after")
    def _one_policy(self) -> Self:
        if (self.policy_column is None) == (self.model_id is None):
            raise ValueError("Give one of `policy_column` and `model_id`.")
        return self


class JudgedPolicy(Schema):
    value: Interval
    """The mean reward under the policy, after costs."""
    logging_value: Interval
    """The same for the actions that were logged."""
    gain: Interval
    """The difference of those two. Above zero is better, whatever the `direction`."""
    fixed_action: Label | None = None
    """The action that it gives every row of the log, if it is as simple as that."""
    shares: list[Share]
    """How often it gives each action."""
    action_values: list[ActionValue]
    """The value of each fixed action, from all rows."""
    effects: list[Effect]
    """Each action against the baseline, from all rows."""
    heterogeneity: Heterogeneity | None = None
    """Whether the effects differ between rows, and for whom. Null in a result from 0.1.0."""
    dose_response: list[DosePoint] | None
    """For a continuous action, the value against the dose."""
    regret: Regret
    """How far from better rules it may be."""
    overlap: Overlap
    """The support for each action, and the balance of the features."""
    confounding: Confounding | None
    """How fragile the gain is. Null with known propensities, which rule confounding out."""
    qini: list[QiniPoint] | None
    """The gain against the share of rows moved off `qini_baseline`. Null if that has no value,
    or if a given or limited policy moves no row."""
    qini_baseline: Label | None = None
    """The `baseline`, unless the limits forbid giving it to every row. It is then the policy's
    commonest action among those that they allow, if any. Null in a result from 0.1.0."""
    extrapolation: Extrapolation | None = None
    """With `unsupported: extrapolate`, the rows that the other figures leave out, if any."""
    tree: Tree
    """The policy in a few rules."""
    geometry: GeometrySummary
    """How many dimensions the features really have."""
    n_rows: int
    """The rows with an action."""
    n_test: int
    """The rows that it never saw, which measure how it differs from the fixed actions."""


class PolicyResult(JudgedPolicy):
    """What the learnt policy is worth."""

    temperature: float
    """The one that was used."""
    limits: LimitsUsed | None = None
    """What it uses of `max_share` and `budget`, if there are any."""
    budget_curve: list[BudgetPoint] | None = None
    """The value against the budget, wherever `costs` leave a choice of how much to spend."""
    training_curve: list[CurvePoint]
    """The reward networks' squared error while they trained."""
    risk_curve: RiskCurve | None
    """The value against the number of rows, unless it was turned off."""
    truth: PolicyTruth | None = None
    """On a generated data set, the true value and regret."""


class PolicyEvaluationResult(JudgedPolicy):
    """What the given policy is worth."""

    estimators: Estimators
    """Its value by four estimators."""
