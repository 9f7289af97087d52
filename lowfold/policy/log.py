"""A log of decisions made ready for learning."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lowfold.arrays import Flags, Floats, Integers
from lowfold.errors import InvalidInput, Notice, listed
from lowfold.frames.columns import with_columns
from lowfold.losses.log_loss import LogLoss
from lowfold.losses.squared import SquaredError
from lowfold.policy.actions import FEWEST_INTERVALS, Actions, Arms, cut_doses
from lowfold.policy.clusters.find import find_clusters
from lowfold.policy.clusters.groups import Clusters, require_clusters
from lowfold.policy.roles import LogRoles
from lowfold.policy.rounding import as_typed
from lowfold.preprocessing.conventions import Conventions, find_conventions
from lowfold.preprocessing.missing_codes import is_customary
from lowfold.preprocessing.targets import ClassTarget, NumberTargets, fit_number_targets, labelled
from lowfold.spelling import Label
from lowfold.supervised.dataset import EncodedTable, Roles
from lowfold.supervised.preparation import prepare
from lowfold.supervised.target_cells import empty_codes, find_target_codes

FEWEST_ROWS = 100
FEWEST_AN_ACTION = 10
"""An action with fewer rewards than this is never chosen, and gets no value."""


@dataclass(frozen=True)
class Log:
    roles: LogRoles
    data: EncodedTable
    """The encoded features, with the action as their target."""
    frame: pd.DataFrame
    """The rows that have an action, indexed by their place in the data set."""
    others: pd.DataFrame
    """Those rows' columns that have no role, which may yet show how the actions were assigned."""
    reward: NumberTargets
    rewards: Floats
    observed: Flags
    warnings: list[Notice]
    clusters: Clusters | None = None
    """Set where the action was assigned by cluster. They are then the groups of `data`."""

    @property
    def logged(self) -> pd.Series:
        return self.frame[self.roles.action]

    def counts(self, actions: Actions) -> Integers:
        """Return how many rewards each action has."""
        return np.bincount(actions.find(self.logged)[self.observed], minlength=len(actions.labels))


def read_log(frame: pd.DataFrame, roles: LogRoles, clusters: Clusters | None = None) -> Log:
    """`clusters` are those of a larger log, if these rows were taken from one."""
    frame = with_columns(frame, {roles.action: as_typed(frame[roles.action])})
    conventions = find_conventions(frame, roles.features, roles.categorical)
    frame, coded = _without_codes(frame, roles, conventions)
    usable = labelled(frame, [roles.action, roles.reward])
    require_rewards(int(usable.sum()))
    clusters = clusters or find_clusters(frame, roles)
    doubts = []
    if clusters and clusters.is_doubtful:
        doubts, clusters = clusters.notices(clusters.groups.nunique()), None
    if clusters:
        frame, roles = _without_labels(frame, roles, clusters.labels)
    data = _encoded(frame, roles, conventions, clusters)
    frame, observed = frame.iloc[data.positions], usable[data.positions]
    reward = fit_number_targets(frame[observed], [roles.reward])
    warnings = [
        Notice("missing_actions", notice.message) if notice.code == "missing_targets" else notice
        for notice in [*doubts, *coded, *data.warnings]
        if notice.code != "rare_classes"
    ]
    rewards = np.where(observed, reward.read(frame)[:, 0], 0.0)
    others = frame.drop(columns=list(roles.columns))
    log = Log(roles, data, frame, others, reward, rewards, observed, warnings, clusters)
    if isinstance(roles.propensity, str):
        _check_propensities(log, roles.propensity)
    return log


def _without_labels(
    frame: pd.DataFrame, roles: LogRoles, labels: tuple[str, ...]
) -> tuple[pd.DataFrame, LogRoles]:
    if features := tuple(name for name in roles.features if name not in labels):
        return frame, replace(roles, features=features)
    # A model needs some column. With one value in it, the rule is the best fixed action.
    only = roles.features[0]
    return with_columns(frame, {only: frame[only].dropna().iloc[0]}), replace(
        roles, features=(only,)
    )


def _encoded(
    frame: pd.DataFrame, roles: LogRoles, conventions: Conventions, clusters: Clusters | None
) -> EncodedTable:
    columns = Roles(roles.features, (roles.action,), named=roles.features)
    columns = replace(columns, categorical=roles.categorical, idle=roles.idle)
    loss = SquaredError() if roles.continuous else LogLoss()
    if clusters is None:
        return prepare(frame, replace(columns, group=roles.group), loss, conventions=conventions)
    # Equal features in two clusters are chance. As copies, they would chain the clusters into one.
    data = prepare(frame, columns, loss, conventions=conventions, group_copies=False)
    logged = frame[roles.action].iloc[data.positions]
    groups = clusters.of(logged)
    require_clusters(clusters, groups, logged, roles.continuous)
    n_shared = pd.Series(groups).groupby(data.feature_hashes).nunique().gt(1).sum()
    return replace(
        data,
        groups=groups,
        features_repeat=bool(data.features_repeat or n_shared > groups.max() / 10),
        warnings=[*clusters.notices(int((np.bincount(groups) > 1).sum())), *data.warnings],
    )


def _without_codes(
    frame: pd.DataFrame, roles: LogRoles, conventions: Conventions
) -> tuple[pd.DataFrame, list[Notice]]:
    """Empty the actions and rewards that stand for a missing value."""
    action = Roles(roles.features, (roles.action,), group=roles.group)
    codes, _ = find_target_codes(frame, action, conventions, classifies=not roles.continuous)
    frame, _, actions = empty_codes(frame, codes, "Action")
    reward = Roles((*roles.features, roles.action), (roles.reward,), group=roles.group)
    found = find_target_codes(frame, reward, conventions)[0][roles.reward]
    # A fixed penalty or prize is an ordinary reward, and the very thing that a policy weighs.
    plain = tuple(c for c in found if is_customary(c) or c in conventions.missing_codes)
    frame, _, rewards = empty_codes(frame, {roles.reward: plain}, "Reward")
    return frame, actions + rewards


def first_actions(log: Log, n_intervals: int = FEWEST_INTERVALS) -> Actions:
    if isinstance(log.data.target, ClassTarget):
        return Arms(log.data.target.labels)
    return cut_doses(log.logged, n_intervals)


def require_rewards(count: int) -> None:
    if count < FEWEST_ROWS:
        raise InvalidInput(
            "too_few_rows",
            f"The log has {count} rows with an action and a reward. A policy needs at least "
            f"{FEWEST_ROWS}.",
        )


def by_action(actions: Actions, name: str, given: Mapping[str, float], default: float) -> Floats:
    """Turn the spec's `{action: number}` into one number for each action."""
    values = np.full(len(actions.labels), default)
    if given:
        places = positions(actions, f"`{name}`", list(given))
        if twice := [key for key, at in zip(given, places, strict=True) if sum(places == at) > 1]:
            raise InvalidInput(
                "unknown_action", f"`{name}` names an action twice, as {listed(twice)}. Keep one."
            )
        values[places] = list(given.values())
    return values


def positions(actions: Actions, name: str, labels: list[Label]) -> Integers:
    places = actions.find(pd.Series(labels))
    if (places < 0).any():
        known = listed(actions.labels, 8)
        if not isinstance(actions, Arms):
            known = f"from {actions.edges[0]:g} to {actions.edges[-1]:g}"
        raise InvalidInput(
            "unknown_action",
            f"{name} has {listed([labels[places.argmin()]])}, which was never logged. "
            f"The actions are {known}.",
        )
    return places


def require_two_actions(log: Log, actions: Actions) -> None:
    counts = log.counts(actions)
    if (counts >= FEWEST_AN_ACTION).sum() < 2:
        told = [f"{label} ({count})" for label, count in zip(actions.labels, counts, strict=True)]
        raise InvalidInput(
            "too_few_actions",
            f"Comparing actions needs two with {FEWEST_AN_ACTION} rewards or more. "
            f"The log has {listed(told, 8)}.",
        )


def _check_propensities(log: Log, name: str) -> None:
    propensities = log.frame[name].to_numpy(np.float64, na_value=np.nan)
    most = np.finfo(float).max if log.roles.continuous else 1.0
    if len(bad := np.flatnonzero(~((propensities > 0) & (propensities <= most)))):
        fault = "is empty" if np.isnan(propensities[bad[0]]) else f"has {propensities[bad[0]]:g}"
        rule = "density, above 0" if log.roles.continuous else "probability, above 0 and at most 1"
        raise InvalidInput(
            "bad_propensity",
            f'Propensity column "{name}" {fault} in row {log.frame.index[bad[0]] + 1}. '
            f"Each cell must be the logged action's {rule}.",
        )
