"""Whether sliding networks are worth their time unasked. They take more than all other learners."""

import math
from dataclasses import dataclass

from lowfold.control import Effort
from lowfold.learners.dual import constant_scores
from lowfold.learners.protocol import LearningProblem
from lowfold.representations.grid import GridEdges
from lowfold.representations.protocol import fitted

UNEXPLAINED = 0.9
"""Where every representation leaves this share of the variance, only trained filters may tell."""


@dataclass(frozen=True)
class Prospects:
    few_rows: float
    """Up to 1,000, every row is tested, and that trains the networks nine times more."""
    lead: float
    """Patterns move if fixed filters, pooled, have at most this multiple of the others' error."""
    left_by_edges: float
    """A grid's edges come close to trained filters, unless they leave this much of the variance."""
    abandoned: float
    """The networks are dropped if their first short run has this multiple of a rival's error. At
    one, they would be trained in full on a target that nothing predicts."""


PROSPECTS: dict[Effort, Prospects] = {
    "fast": Prospects(few_rows=math.inf, lead=0.0, left_by_edges=1.0, abandoned=1.0),
    "standard": Prospects(few_rows=1000, lead=0.9, left_by_edges=0.25, abandoned=0.95),
    "thorough": Prospects(few_rows=100, lead=1.0, left_by_edges=0.0, abandoned=2.0),
}


def worth_trying(problem: LearningProblem, effort: Effort) -> bool:
    """Judge by the ranking, in which the fixed filters that suit a signal or a grid have met."""
    sample, prospects = problem.sample, PROSPECTS[effort]
    if len(sample) <= prospects.few_rows:
        return False
    variance = sample.least_squares_error(constant_scores(sample).expand(len(sample), -1))
    pooled: list[float] = []
    by_column: list[float] = []
    for ranked in problem.ranked:
        has_edges = isinstance(ranked.representation, GridEdges)
        if has_edges and ranked.error < prospects.left_by_edges * variance:
            return False
        pools = has_edges or fitted(ranked.representation, problem.features).slides
        (pooled if pools else by_column).append(ranked.error)
    leads = bool(pooled) and min(pooled) <= prospects.lead * min(by_column, default=math.inf)
    return leads or problem.ranked[0].error > UNEXPLAINED * variance
