"""The few n-grams that by themselves explain much of a response, as flags among the dense inputs.

A penalty on all n-grams shrinks these too, and a confounder that is shrunk still confounds.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.preprocessing.encoder import Encoder
from lowfold.preprocessing.sparse_rows import SparseRows

MOST_KEYWORDS = 8
"""Of one text."""
EXPLAINED = 0.03
"""The least share of a response's variance. Less takes words that only stand for their topics."""
SHORTLIST = 32
"""The n-grams whose presence is written out at each step."""


def with_keywords(encoder: Encoder, rows: Tensor, responses: Floats, n_groups: int) -> Encoder:
    """Shapes: (rows, encoded inputs), (rows, responses)."""
    keywords = [
        (text.name, ngram)
        for text, ngrams in zip(encoder.texts, encoder.ngrams_of(rows), strict=True)
        for ngram in _forward(ngrams, responses, n_groups)
    ]
    return replace(encoder, keywords=tuple(keywords))


def _forward(text: SparseRows, responses: Floats, n_groups: int) -> list[int]:
    """Select one at a time. Held-out rows have a say, so noise must seldom clear the bar."""
    counted, n_uses = SparseRows(text.left.sign(), text.right.sign()), text.n_uses()
    bar = max(EXPLAINED, (6 + 2 * np.log1p(len(n_uses) * responses.shape[1])) / n_groups)
    chosen: list[int] = []
    while len(chosen) < min(MOST_KEYWORDS, len(n_uses)):
        known = np.c_[np.ones(len(responses)), text.has(np.array(chosen, np.int64))]
        left = _unit_residuals(responses, known)
        promise = np.abs(counted.combined(left)).max(1) / np.sqrt(n_uses + 1)
        shortlist: Integers = np.argsort(-promise, kind="stable")[:SHORTLIST]
        shares = np.square(_unit_residuals(text.has(shortlist), known).T @ left).max(1)
        if shares.max() < bar:
            break
        chosen.append(int(shortlist[shares.argmax()]))
    return chosen


def _unit_residuals(columns: Floats, known: Floats) -> Floats:
    left = columns - known @ np.linalg.lstsq(known, columns, rcond=None)[0]
    return np.asarray(torch.nn.functional.normalize(torch.from_numpy(left), dim=0, eps=1e-6))
