"""What a search chooses among."""

from dataclasses import dataclass

from lowfold.learners.protocol import Learner
from lowfold.learners.registry import BASELINE, LEARNERS
from lowfold.representations.protocol import Representation
from lowfold.representations.registry import REPRESENTATIONS


@dataclass(frozen=True)
class SearchSpace:
    learners: tuple[Learner, ...] = LEARNERS
    representations: tuple[type[Representation], ...] = REPRESENTATIONS
    baseline: Learner = BASELINE


BUILT_IN = SearchSpace()
