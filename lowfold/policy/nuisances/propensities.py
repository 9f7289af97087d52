"""How the logged actions were chosen, and so which actions the log can speak for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.control import Control
from lowfold.errors import InvalidInput
from lowfold.learners.additive import AdditiveLearner
from lowfold.learners.options import Options, Setting
from lowfold.learners.registry import LEARNERS
from lowfold.learners.sample import LabelledSample
from lowfold.learners.sizing import Scaling
from lowfold.losses.log_loss import LogLoss
from lowfold.policy.actions import Actions, Doses
from lowfold.policy.checks.stated import (
    least_known,
    read_assignment,
    require_cover,
    trial_shares,
    widths,
)
from lowfold.policy.log import FEWEST_AN_ACTION, Log
from lowfold.policy.nuisances.evidence import credence
from lowfold.policy.nuisances.exclusions import Exclusions, find_exclusions
from lowfold.policy.nuisances.rewards import cross_fit
from lowfold.policy.presets import PRESETS
from lowfold.preprocessing.targets import ClassTarget
from lowfold.selection.blend import Blend
from lowfold.selection.space import SearchSpace
from lowfold.storage import stored
from lowfold.supervised.importance.measure import leading_column

FLOOR = 0.01
FLOOR_SHARE = 0.1
"""An action's floor is the lesser of `FLOOR` and this much of its share of the log."""
LEAST_WITH_A_CHOICE = 0.25
"""With fewer rows than this that could have had another action, the log compares nothing."""
LUCK = 2.0
"""The log likelihood that a search gains in all, where the actions are pure chance."""
SHARP = SearchSpace(
    tuple(learner for learner in LEARNERS if not isinstance(learner, AdditiveLearner))
)
"""The exact place of a border matters here, and the additive fit blurs it across a piece."""


@stored("logging")
class Logging:
    blend: Blend | None
    """None where the features say nothing of the action."""
    least: Tensor
    """(actions,): no propensity is lower. Without a blend, these are the propensities."""
    floors: Tensor
    """(actions,): below these an action is not supported, and a weight is clipped."""
    usable: Tensor
    """(actions,): whether it has enough rewards."""
    exclusions: Exclusions | None = None

    def open(self, rows: Tensor) -> Tensor:
        """Mark the actions that no border shuts. Shapes: (rows, inputs) -> (rows, actions)."""
        if self.exclusions is None:
            return self.usable.new_ones(len(rows), len(self.usable))
        return self.exclusions(rows)

    def propensities(self, logits: Tensor) -> Tensor:
        """Shapes: (rows, actions) -> the same."""
        if self.blend is None:
            return self.least.expand(len(logits), -1)
        return logits.double().softmax(1).maximum(self.least)

    def supported(self, propensities: Tensor) -> Tensor:
        """Mark the actions that a policy may choose. Each row has at least one."""
        usable = propensities * self.usable
        return self.usable & ((usable >= self.floors) | (usable == usable.amax(1, keepdim=True)))

    def __call__(self, rows: Tensor) -> Tensor:
        propensities = self.propensities(self.blend(rows) if self.blend else rows)
        return self.supported(propensities * self.open(rows))


@dataclass(frozen=True)
class Propensities:
    model: Logging
    every: Tensor
    """(rows, actions), each from a fit that left the row out."""
    logged: Floats
    """The logged action's: the known one where there is one."""
    supported: Flags
    """(rows, actions), by the model that is served."""


def fit_propensities(
    log: Log, actions: Actions, learn: Integers, scaling: Scaling, control: Control
) -> Propensities:
    given, n_actions = actions.find(log.logged), len(actions.labels)
    shares = np.bincount(given, minlength=n_actions) / len(given)
    floors = torch.from_numpy(np.minimum(FLOOR, FLOOR_SHARE * shares))
    usable = torch.from_numpy(log.counts(actions) >= FEWEST_AN_ACTION)
    stated, known, least = log.roles.propensity, None, np.zeros(n_actions)
    if isinstance(stated, Mapping):
        least = trial_shares(actions, stated)
        known = least[given]
        least_known(actions, given, known)
        model = Logging(None, torch.from_numpy(least), floors, usable)
        every = model.propensities(log.data.rows)
        return Propensities(model, every, known, model.supported(every).numpy())
    if stated is not None:
        known = log.frame[stated].to_numpy(np.float64)
        if isinstance(actions, Doses):
            known = known * widths(log, actions)[given]
        least = least_known(actions, given, known)

    target = ClassTarget((log.roles.action,), actions.labels)
    control = replace(control.without_curve(), effort=PRESETS[control.effort].propensity_effort)
    marks = target.outputs(given[learn, None].astype(np.float64)).to(control.device)
    sample = replace(log.data.sample(learn, control), targets=marks, loss=LogLoss())
    setting = Setting(log.data.encoder, target, LogLoss(), Options(), scaling)
    fitted = cross_fit(log, setting, sample, learn, control, final=False, space=SHARP)
    gains = fitted.scores.log_softmax(1).numpy()[learn, given[learn]] - np.log(shares[given[learn]])
    draws = n_draws(log, learn)
    trust = credence(gains, log.data.groups[learn], LUCK / draws)
    rest = (1 - trust) * torch.from_numpy(shares).log().float()
    blend, exclusions = _scaled(fitted.blend, trust, rest), None
    # A dose's interval thins out wherever the dose follows a feature, and that is no border.
    n_inputs = log.data.encoder.first_text_input  # Nor is a place on a text's axis.
    if n_inputs and not isinstance(actions, Doses):
        rows = sample.rows.cpu()[:, :n_inputs]
        doubted = floors.numpy() * (least < floors.numpy())
        exclusions = find_exclusions(rows, given[learn], doubted, len(learn) / draws)
    model = Logging(blend, torch.from_numpy(least), floors, usable, exclusions)
    if not trust:
        model = replace(model, blend=None, least=torch.from_numpy(shares))
    every = model.propensities(trust * fitted.scores + rest)
    modelled = every.numpy()[np.arange(len(given)), given]
    logged = modelled if known is None else known
    supported = model.supported(every * model.open(log.data.rows)).numpy()
    propensities = Propensities(model, every, logged, supported)
    _require_overlap(log, actions, propensities, sample, control)
    if known is not None:
        require_cover(modelled, known)
    return propensities


def n_draws(log: Log, rows: Integers) -> float:
    """Count how often an action was drawn for these rows: a cluster's may share one draw."""
    return read_assignment(log)[0].take(rows).n_effective if log.clusters else len(rows)


def _scaled(blend: Blend, factor: float, offset: Tensor) -> Blend:
    parts = tuple(replace(part, weight=factor * part.weight) for part in blend.components)
    return Blend(parts, factor * blend.offset + offset.to(blend.offset))


def _require_overlap(
    log: Log, actions: Actions, propensities: Propensities, sample: LabelledSample, control: Control
) -> None:
    # A dose that the features fix still spills into the intervals beside its own.
    needed = max(len(actions.labels) // 3, 2) if isinstance(actions, Doses) else 2
    choices = propensities.supported.sum(1) >= needed
    if isinstance(log.roles.propensity, str) and not log.roles.continuous:
        choices &= propensities.logged < 1
    if choices.mean() >= LEAST_WITH_A_CHOICE:
        return
    cause = "Too few actions have enough rewards"
    if (propensities.logged >= 1).mean() > 0.5:
        cause = "`propensity` says that the action was certain"
    elif propensities.model.blend is not None and int(propensities.model.usable.sum()) >= needed:
        leading = leading_column(propensities.model.blend, log.data.encoder, sample, control)
        cause = f'The features give the action away, above all "{leading}"'
    raise InvalidInput(
        "no_overlap",
        f"{cause}: {choices.mean():.0%} of the rows could have had another action, so the log "
        "cannot compare them. Take out any feature that was recorded after the action. If a fixed "
        "rule chose the actions, log some at random.",
    )
