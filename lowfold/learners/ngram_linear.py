"""A linear model on the sparse n-grams of texts, fitted together with a model of the other columns.

That one is linear too, or a kernel. Fitted apart, each would take the other's effect for noise.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Integers, descend, in_batches
from lowfold.control import Control
from lowfold.graph.value import Value
from lowfold.learners.kernel import LOG_WIDTHS, Kernel, nystrom_features
from lowfold.learners.protocol import Candidate, Configuration, LearningProblem, Predictor
from lowfold.learners.sample import LabelledSample
from lowfold.learners.sparse_descent import fit_sparse
from lowfold.preprocessing.sparse_rows import REFERENCE_WIDTH, SparseRows, follow
from lowfold.preprocessing.texts import cannot_export
from lowfold.preprocessing.tf_idf import FEWEST_USES
from lowfold.representations.protocol import Representation, Transform, fitted
from lowfold.representations.texts import BesideNGrams, NGrams
from lowfold.storage import stored, with_tensors

LOG_PENALTIES, LOG_GAINS = (-1.5, 2.5), (-1.0, 2.0)
TUNING_ROWS, JUDGED_ROWS = 6000, 400
"""Settings are chosen on so many rows, by as many folds as hold out so many."""
MOST_WEIGHTS = 2**23
"""For one text. With many classes, only the commonest n-grams get any."""


@stored("ngram_linear")
class NGramLinear(Predictor):
    weight: Tensor
    """(dense inputs, outputs)."""
    bias: Tensor
    ngrams: tuple[Tensor, ...]
    by_ngram: tuple[Tensor, ...]
    """For each text, the n-grams that have weights, and those: (n-grams, outputs)."""
    kernel: Kernel | None
    """Of the first inputs."""

    @property
    def size(self) -> tuple[int, int, int]:
        return self.kernel.size if self.kernel else (1, 0, 1)

    def __call__(self, inputs: Tensor) -> Tensor:
        dense, references = _split(inputs, len(self.ngrams))
        scores = torch.addmm(self.bias, dense, self.weight)
        if self.kernel:
            scores = scores + self.kernel(dense[:, : self.kernel.centres.shape[1]])
        if not len(inputs):
            return scores
        for some, ngrams, weights in zip(references, self.ngrams, self.by_ngram, strict=True):
            rows = follow(some).among(ngrams.cpu().numpy())
            scores = scores + torch.from_numpy(rows.times(weights.cpu().numpy())).to(scores)
        return scores

    def onnx(self, inputs: Value) -> Value:
        raise cannot_export([])

    def lipschitz(self, before: Tensor, after: Tensor) -> Tensor | None:
        if self.kernel:
            return None
        slopes = before[:, : len(self.weight)] @ self.weight * after
        bound: Tensor = torch.linalg.matrix_norm(slopes, 2)
        return bound[None]


@dataclass(frozen=True)
class NGramConfiguration(Configuration):
    hinge: bool
    n_centres: int = 0
    """Of the kernel, if there is one."""
    log_width: float = 0.0
    log_penalty: float = 0.0
    log_gain: float = 0.5
    """The other columns are penalised as if they were larger by this power of ten."""

    def fit(
        self, transform: Transform, sample: LabelledSample, control: Control, share: float
    ) -> NGramLinear:
        return _Design(self, transform, sample).fit(self, torch.arange(len(sample)), control)

    def candidate(
        self, family: str, others: Representation, problem: LearningProblem, control: Control
    ) -> Candidate:
        """Tune the settings from these, and fit without each fold."""
        representation, sample = NGrams(others), problem.sample
        transform = fitted(representation, problem.features)
        best, design = self._tuned(transform, sample.at_most(TUNING_ROWS), control)
        if len(sample) > TUNING_ROWS:
            design = _Design(best, transform, sample)
        scores = design.out_of_fold(best, sample.n_folds, control)
        whole = design.fit(best, torch.arange(len(sample)), control)
        return Candidate(family, representation, transform, best, whole, scores)

    def _tuned(
        self, transform: Transform, sample: LabelledSample, control: Control
    ) -> tuple["NGramConfiguration", "_Design"]:
        n_folds = min(-(-JUDGED_ROWS * sample.n_folds // len(sample)), sample.n_folds)
        judged = (sample.folds < n_folds).nonzero()[:, 0]
        designs = {self.log_width: _Design(self, transform, sample)}
        errors: dict[NGramConfiguration, float] = {}

        def error(settings: NGramConfiguration) -> float:
            if settings not in errors and not control.late():
                if settings.log_width not in designs:
                    designs[settings.log_width] = _Design(settings, transform, sample)
                scores = designs[settings.log_width].out_of_fold(settings, n_folds, control)
                errors[settings] = _calibrated_loss(scores[judged], sample.take(judged))
            return errors.get(settings, np.inf)

        def moved(
            start: NGramConfiguration, name: str, step: float, ends: tuple[float, float]
        ) -> NGramConfiguration:
            def at(value: float) -> NGramConfiguration:
                changed: dict[str, Any] = {name: value}
                return replace(start, **changed)

            return at(descend(lambda value: error(at(value)), getattr(start, name), step, ends))

        best = moved(self, "log_penalty", 0.5, LOG_PENALTIES)
        if designs[self.log_width].n_others:
            best = moved(best, "log_gain", 0.5, LOG_GAINS)
        if self.n_centres:
            best = moved(moved(best, "log_width", 1.0, LOG_WIDTHS), "log_gain", 0.5, LOG_GAINS)
            best = moved(best, "log_penalty", 0.5, LOG_PENALTIES)
        best = min(errors, key=errors.__getitem__, default=self)
        return best, designs[best.log_width]


def _calibrated_loss(scores: Tensor, sample: LabelledSample) -> float:
    """Return the loss once the scores are scaled as a blend would scale them."""
    scores, targets, weights = (p.double().cpu() for p in (scores, sample.targets, sample.weights))
    if not scores.isfinite().all():
        return np.inf
    best = sample.loss.stack(scores[None], targets, weights / weights.sum())
    scaled = scores * torch.from_numpy(best.weights) + torch.from_numpy(best.offset)
    return float(sample.loss(scaled, targets) @ weights)


def _split(inputs: Tensor, n_texts: int) -> tuple[Tensor, tuple[Tensor, ...]]:
    first = inputs.shape[1] - n_texts * REFERENCE_WIDTH
    return inputs[:, :first], inputs[:, first:].split(REFERENCE_WIDTH, dim=1)


class _Design:
    """A sample's inputs, with the other columns and any kernel's features on their own axes."""

    def __init__(
        self, settings: NGramConfiguration, transform: Transform, sample: LabelledSample
    ) -> None:
        assert isinstance(transform, BesideNGrams)
        self._inputs = in_batches(transform, sample.rows)
        dense, references = _split(self._inputs.cpu(), len(transform.references) // REFERENCE_WIDTH)
        self.n_others, self._basis = dense.shape[1] - len(transform.axes), None
        others, self._summary = dense[:, : self.n_others], dense[:, self.n_others :]
        if settings.n_centres and transform.others:
            shape = settings.n_centres, settings.log_width
            self._basis = nystrom_features(transform.others, sample.rows, *shape)
            features = in_batches(self._basis, self._inputs[:, : self.n_others])
            others = torch.cat([others, features.cpu()], dim=1)
        self._mean, self._axes = others.mean(0), torch.eye(0)
        self._others = others - self._mean
        if self.n_others:
            self._axes = _uncorrelated_axes(self._others)
            self._others = self._others @ self._axes
        parts = (self._inputs[:, :0], sample.targets, sample.weights, sample.folds)
        rows, targets, weights, folds = (part.cpu() for part in parts)
        self._sample = LabelledSample(rows, targets, weights, folds, sample.loss)
        self._texts = [follow(some) for some in references]
        self._scores: dict[tuple[NGramConfiguration, int], Tensor] = {}

    def out_of_fold(self, settings: NGramConfiguration, n_folds: int, control: Control) -> Tensor:
        """Score the first few folds, and leave the other rows at zero."""
        folds, device = self._sample.folds, self._inputs.device
        scores = self._inputs.new_zeros(len(folds), self._sample.n_outputs)
        for fold in range(n_folds):
            left_out = (folds == fold).to(device)
            if (settings, fold) not in self._scores:
                fit = self.fit(settings, (folds != fold).nonzero()[:, 0], control)
                self._scores[settings, fold] = in_batches(fit, self._inputs[left_out])
            scores[left_out] = self._scores[settings, fold]
        return scores

    def fit(self, settings: NGramConfiguration, rows: Tensor, control: Control) -> NGramLinear:
        texts, gain = [text.take(rows.numpy()) for text in self._texts], 10.0**settings.log_gain
        ngrams = [_shared(text, MOST_WEIGHTS // self._sample.n_outputs) for text in texts]
        texts = [text.among(kept) for text, kept in zip(texts, ngrams, strict=True)]
        given = (texts, self._summary[rows], gain * self._others[rows], self._sample.take(rows))
        fit = fit_sparse(*given, 10.0**settings.log_penalty, settings.hinge, control)
        by_other, kernel = gain * self._axes @ fit.others, None
        if self._basis:
            by_feature = by_other[self.n_others :].to(self._basis.coefficients)
            by_centre = self._basis.coefficients @ by_feature
            kernel = replace(self._basis, coefficients=by_centre, bias=0 * by_centre[0])
        predictor = NGramLinear(
            torch.cat([by_other[: self.n_others], self._summary[rows].T @ fit.by_row]),
            fit.bias - self._mean @ by_other,
            tuple(torch.from_numpy(kept).int() for kept in ngrams),
            tuple(torch.from_numpy(text.combined(fit.by_row.numpy())) for text in texts),
            kernel,
        )
        return with_tensors(predictor, lambda tensor: tensor.to(self._inputs.device))


def _shared(text: SparseRows, most: int) -> Integers:
    """Return the n-grams that these rows would have kept by themselves.

    One that a held-out row helped to keep would serve that row as none serves a fresh one.
    """
    n_uses = text.n_uses()
    return np.sort(np.argsort(-n_uses, kind="stable")[: min((n_uses >= FEWEST_USES).sum(), most)])


def _uncorrelated_axes(centred: Tensor) -> Tensor:
    if centred.shape[1] > len(centred):
        axes: Tensor = torch.linalg.svd(centred, full_matrices=False).Vh.T
    else:
        axes = torch.linalg.eigh((centred.T @ centred).double()).eigenvectors.float()
    return axes
