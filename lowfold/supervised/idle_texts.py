"""Finds the texts that add nothing in validation. A model without them can be exported."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from lowfold.arrays import Floats, spread_rows
from lowfold.control import Control
from lowfold.geometry.summary import summarise
from lowfold.intervals import Averager
from lowfold.learners.neural import NetworkLearner
from lowfold.learners.options import Options, Setting
from lowfold.learners.registry import LEARNERS
from lowfold.selection.search import run_trial
from lowfold.selection.space import SearchSpace
from lowfold.supervised.dataset import EncodedTable

STAGE, JUDGING_TIME = "checking what the text adds", 0.25


@dataclass(frozen=True)
class Comparison:
    space: SearchSpace
    most_rows: int
    bar: float
    """The gain, in standard errors, from which a text is kept."""
    grouped: bool = True


CLOSED_FORMS = tuple(learner for learner in LEARNERS if not isinstance(learner, NetworkLearner))
COMPARISONS = (
    Comparison(SearchSpace(()), 1000, 4.0, grouped=False),
    Comparison(SearchSpace(CLOSED_FORMS), 20_000, 1.5),
)
"""The first saves time, and keeps a text that serves only rows which repeat it. A lower last bar
keeps more texts by luck, and a higher one drops more that are weak."""


class TextAblation:
    """Quick searches of one table, each without some of its texts."""

    def __init__(self, data: EncodedTable, targets: Tensor | None = None) -> None:
        """`targets` are as the table's loss reads them, if they are not its own."""
        self.data, self._targets = replace(data, time=None), targets
        self._known: dict[tuple[int, frozenset[str]], Floats] = {}

    def gains_from(self, name: str, idle: frozenset[str], control: Control) -> bool:
        """Compare a search with this text and one without. Neither reads the `idle` ones."""
        for i, comparison in enumerate(COMPARISONS):
            some = spread_rows(len(self.data.rows), comparison.most_rows).numpy()
            data, targets = self.data.take(some), self._targets
            if not comparison.grouped and not data.features_repeat:
                data = replace(data, groups=np.unique(data.feature_hashes, return_inverse=True)[1])
            for unread in (idle, idle | {name}):
                if (i, unread) not in self._known:
                    given = data.without_texts(unread), None if targets is None else targets[some]
                    self._known[i, unread] = _losses(*given, comparison.space, control)
            gains = self._known[i, idle | {name}] - self._known[i, idle]
            rows = Averager(data.learning_weights, data.groups, 0.95)
            if rows.mean(gains) > comparison.bar * rows.standard_error(gains):
                return True
        return False


def idle_texts(tables: Sequence[TextAblation], control: Control) -> tuple[str, ...]:
    """The last column left is never idle, nor is a text that there was no time to judge."""
    encoder, idle = tables[0].data.encoder, frozenset[str]()
    names = [text.name for text in encoder.texts]
    n_others = len(encoder.numbers) + sum(bool(category.levels) for category in encoder.categories)
    control = replace(control.without_curve().as_one_stage(), effort="fast", cut_short=set())
    for name in reversed(names):
        if len(idle) + 1 == n_others + len(names) or control.late():
            break
        if not (any(t.gains_from(name, idle, control) for t in tables) or control.cut_short):
            idle |= {name}
    return tuple(name for name in names if name in idle)


def _losses(
    data: EncodedTable, targets: Tensor | None, space: SearchSpace, control: Control
) -> Floats:
    """Return each row's loss out of fold."""
    sample, options = data.sample(np.arange(len(data.rows)), control), Options()
    if targets is not None:
        sample = replace(sample, targets=targets.to(control.device))
    geometry = summarise(data.encoder, data.rows, options.confidence, control.device)
    scaling = options.scaling(len(sample), geometry)
    setting = Setting(data.encoder, data.target, data.loss, options, scaling)
    scores = run_trial(setting, sample, control, space).out_of_fold
    return np.asarray(data.loss(scores, sample.targets).double().cpu().numpy())
