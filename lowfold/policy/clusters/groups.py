"""The clusters of a log as its groups, and how few of them are too few."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lowfold.arrays import Integers
from lowfold.errors import InvalidInput, Notice, listed
from lowfold.policy.clusters.partitions import cells_of
from lowfold.selection.replicates.columns import read_levels

FEWEST_CLUSTERS = 3
"""Two actions need this many clusters each: one to hold out, and two to cross-fit."""


@dataclass(frozen=True)
class Clusters:
    """Sets of rows whose actions were assigned together."""

    groups: pd.Series
    """A number for each row of the data set that has an action. It takes in the user's `group`."""
    description: str
    """What was assigned, for a message."""
    labels: tuple[str, ...]
    """The features that only name clusters. A model would take a cluster's luck for an effect."""
    is_declared: bool
    """Whether the user's `group` already kept each cluster together."""
    is_doubtful: bool
    """Whether they are so few that they may as well be variants of the actions."""
    advice: str
    """What else the user should know."""

    def of(self, logged: pd.Series) -> Integers:
        """Number the groups of some of the rows."""
        return pd.factorize(self.groups.loc[logged.index])[0]

    def rows_with(self, rows: pd.Index) -> pd.Index:
        """Return the rows that share a group with any of these."""
        marked = self.groups[self.groups.index.isin(rows)]
        return self.groups.index[self.groups.isin(marked)]

    def notices(self, n_groups: int) -> list[Notice]:
        told = (
            []
            if self.is_doubtful or (self.is_declared and not self.labels)
            else [
                f"The action was assigned by {self.description}, not row by row, so the intervals "
                f"count {n_groups:,} clusters and whole clusters are held out."
            ]
        )
        if told and self.labels:
            told.append(f"The rule does not use {listed(self.labels)}, so it suits new clusters.")
        message = " ".join([*told, self.advice]).strip()
        return [Notice("clustered_assignment", message)] if message else []


def require_clusters(clusters: Clusters, groups: Integers, logged: pd.Series, dose: bool) -> None:
    """Refuse a log whose actions cannot be told from the luck of a few clusters."""
    arms = arms_of(logged, dose)
    _, firsts, sizes = np.unique(cells_of(groups, arms), return_index=True, return_counts=True)
    # Neither a row that crossed over nor one with no cluster stands for a cluster.
    counted = (sizes > 1) & (sizes > np.bincount(groups)[groups[firsts]] / 7)
    counts = np.bincount(arms[firsts[counted]])
    if (counts >= FEWEST_CLUSTERS).sum() < 2:
        most, second = np.sort(np.r_[0, 0, counts])[:-3:-1]
        told = f"{most} with one action, and {second} with the next"
        raise InvalidInput(
            "too_few_groups",
            f"The action was assigned by {clusters.description}, and the rows to be judged hold "
            f"too few such clusters to tell its effect from their other differences: {told}. Two "
            f"actions need {FEWEST_CLUSTERS} clusters each, and about ten each to say much. More "
            "rows from the same clusters do not help.",
        )


def arms_of(logged: pd.Series, dose: bool) -> Integers:
    """Number the actions. Doses are only low or high, since each cluster may have its own."""
    levels = read_levels(logged)[0]
    return (levels > min(np.median(levels), levels.max() - 1)).astype(np.int64) if dose else levels
