"""Combines learners by their out-of-fold scores, which for classes also calibrates them."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from scipy import optimize, special
from torch import Tensor

from lowfold.arrays import Floats, in_batches, spread_rows
from lowfold.learners.sample import Predictor, Sample
from lowfold.representations.feature_map import View
from lowfold.storage import stored

SMALLEST_SHARE = 0.04
"""A learner with less of the blend than this costs more to refit and serve than it adds."""
MOST_CELLS = 200_000
HEAD_PRIOR = 3.0
"""Rows' worth of doubt about a head's constant, which steadies that of a rare action."""


@stored("component")
class Component:
    family: str
    inputs: str
    """The lens, in words."""
    view: View
    predictor: Predictor
    weight: Tensor
    """(outputs,)."""
    share: float

    def __call__(self, rows: Tensor) -> Tensor:
        return self.predictor(self.view(rows))


@stored("blend")
class Blend:
    components: tuple[Component, ...]
    offset: Tensor
    limits: tuple[Tensor, Tensor] | None = None
    """The least and greatest score of each output."""

    def __call__(self, rows: Tensor) -> Tensor:
        """Shapes: (rows, encoded inputs) -> (rows, outputs), standardised values or logits."""
        scores = self.offset.expand(len(rows), -1)
        for part in self.components:
            scores = scores + part.weight * part(rows)
        return self.clipped(scores)

    def scores(self, rows: Tensor) -> Tensor:
        """Take any number of rows from the CPU, and return their scores there."""
        return in_batches(lambda batch: self(batch.to(self.offset.device)).cpu(), rows)

    def clipped(self, scores: Tensor) -> Tensor:
        if self.limits is None:
            return scores
        return scores.clamp(self.limits[0].to(scores), self.limits[1].to(scores))


def blend_weights(scores: Sequence[Tensor], sample: Sample) -> tuple[Tensor, Tensor, list[float]]:
    """Return weights (learners, outputs), an offset (outputs,) and each learner's share."""
    some = spread_rows(len(sample), max(MOST_CELLS // sample.n_outputs, 2000))
    stacked = torch.stack([own[some] for own in scores]).double().cpu().numpy()
    targets = sample.targets[some].double().cpu().numpy()
    row_weights = sample.weights[some].double().cpu().numpy()
    solve: Callable[[Floats, Floats, Floats], tuple[Floats, Floats, Floats]]
    solve = _calibrate if sample.is_classes else _least_squares
    if sample.mix is not None:
        solve = partial(_by_heads, sample.mix[some].double().cpu().numpy())
    kept = np.flatnonzero(np.isfinite(stacked).all(axis=(1, 2)))
    while True:
        own, offset, shares = solve(stacked[kept], targets, row_weights / row_weights.sum())
        if shares.min() >= SMALLEST_SHARE or len(kept) == 1:
            break
        kept = np.delete(kept, shares.argmin())
    weights, all_shares = np.zeros((len(scores), sample.n_outputs)), np.zeros(len(scores))
    weights[kept], all_shares[kept] = own, shares if len(kept) > 1 else 1.0
    like = sample.targets
    return (
        torch.from_numpy(weights).to(like),
        torch.from_numpy(offset).to(like),
        all_shares.tolist(),
    )


def _least_squares(scores: Floats, targets: Floats, rows: Floats) -> tuple[Floats, Floats, Floats]:
    """Find the best convex mix of the learners and the mean, for each output."""
    mean = rows @ targets
    weights = []
    for output, own in enumerate(targets.T):
        misses = np.vstack([scores[..., output], np.full(len(own), mean[output])]) - own
        misses *= np.sqrt(rows)
        misses /= max(np.linalg.norm(misses, axis=1).min(), 1e-12)
        # Scaled to sum to one, this solves the problem on the simplex exactly.
        system = np.vstack([misses.T, np.ones(len(misses))])
        mix = optimize.nnls(system, np.r_[np.zeros(len(own)), 1.0])[0]
        weights.append(mix / mix.sum())
    mixes = np.array(weights).T
    strongest = mixes[:-1].max(1)
    return mixes[:-1], mixes[-1] * mean, strongest / max(strongest.sum(), 1e-12)


def _by_heads(
    mix: Floats, scores: Floats, targets: Floats, rows: Floats
) -> tuple[Floats, Floats, Floats]:
    """Weigh the learners once for the first head and once for the others.

    The best at the reward's level is often not the best at the differences between actions.
    """
    parts = np.vstack([scores[..., 0], (scores[..., 1:] * mix[:, 1:]).sum(2), targets.T]).T
    prior = np.diag(np.arange(mix.shape[1]) > 0) * HEAD_PRIOR / len(rows)
    constants = np.linalg.solve(mix.T * rows @ mix + prior, mix.T * rows @ parts)
    left = (parts - mix @ constants) * np.sqrt(rows)[:, None]
    found = optimize.lsq_linear(left[:, :-1], left[:, -1], (0, 1.25), method="bvls").x
    level, differences = found.reshape(2, -1)
    weights = np.column_stack([level, *[differences] * (mix.shape[1] - 1)])
    shares = np.maximum(level, differences)
    return weights, constants @ np.r_[-found, 1], shares / max(shares.sum(), 1e-12)


def _calibrate(scores: Floats, targets: Floats, rows: Floats) -> tuple[Floats, Floats, Floats]:
    """Minimise the log loss of a positive mix of the learners' logits and the classes' shares."""
    n_rows, n_classes = targets.shape
    prior = np.log((rows @ targets * n_rows + 0.5) / (n_rows + 0.5 * n_classes))
    scores = scores - scores.mean(2, keepdims=True)
    spreads = scores.std(1).mean(1) + 1e-9
    terms = np.concatenate(
        [scores / spreads[:, None, None], np.broadcast_to(prior, (1, *targets.shape))]
    )
    # With no error out of fold the logits would grow without limit; n rows justify about 1/n.
    doubt = 1 / (n_rows + 2)
    soft = targets * (1 - doubt) + doubt / n_classes

    def loss(mix: Floats) -> tuple[float, Floats]:
        log_chances = special.log_softmax(np.tensordot(mix, terms, 1), axis=1)
        slope = np.tensordot(terms, (np.exp(log_chances) - soft) * rows[:, None], 2)
        return float(-rows @ (soft * log_chances).sum(1)), slope

    start = np.r_[np.full(len(scores), 1 / len(scores)), 0.0]
    bounds = [(0.0, np.inf)] * len(scores) + [(-3.0, 3.0)]
    mix = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x
    weights = np.repeat((mix[:-1] / spreads)[:, None], n_classes, axis=1)
    return weights, mix[-1] * prior, mix[:-1] / max(mix[:-1].sum(), 1e-12)
