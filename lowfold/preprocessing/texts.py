"""A column of words as sparse TF-IDF rows, and as a few dense inputs on their leading axes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Flags, Integers, spread_rows
from lowfold.errors import InvalidInput, listed, quoted
from lowfold.preprocessing.ngrams import Counts, count_ngrams
from lowfold.preprocessing.sparse_rows import REFERENCE_WIDTH, SparseRows, follow, refer
from lowfold.preprocessing.tf_idf import FEWEST_COPIES, TfIdf, fit_tf_idf
from lowfold.storage import stored

MOST_CHARACTERS = 100_000
MOST_AXES, ROWS_AN_AXIS = 32, 20
"""With fewer rows, the axes fit their own rows much better than fresh ones."""
AXES_TEXTS, AXES_NGRAMS = 5000, 2**14
"""The axes are fitted to so many texts, among so many of the commonest n-grams."""
VARIANCE = 4.0
"""Among the dense inputs, a text weighs as so many number columns."""
FAMILIAR = 0.6
"""A text is unfamiliar if its share of known words is under this times the training texts'
first percentile. More would catch other topics, and mark more ordinary rows."""


@dataclass(frozen=True)
class EncodedText:
    inputs: Tensor
    """(cells, width): the text's length, its place on each axis, and a reference to its n-grams."""
    ngrams: SparseRows
    hashes: Integers
    """Equal for cells with the same words."""
    unfamiliar: Flags

    def has(self, ngram: int) -> Tensor:
        cells = follow(self.inputs[:, -REFERENCE_WIDTH:]) if len(self.inputs) else self.ngrams
        return torch.from_numpy(cells.has(np.array([ngram]))[:, 0])


@stored("text")
class Text:
    """The words of a category that has no levels. It holds none of them, only hashes."""

    name: str
    tf_idf: TfIdf
    common: Tensor
    """The n-grams that the axes lie among."""
    axes: Tensor
    """(common n-grams, axes), as in latent semantic analysis."""
    mean: Tensor
    gain: Tensor
    least_known: float

    @property
    def n_dense(self) -> int:
        return len(self.mean)

    @property
    def width(self) -> int:
        return self.n_dense + REFERENCE_WIDTH

    def encode(self, cells: pd.Series) -> EncodedText:
        counts = count_ngrams(cells)
        ngrams, which = self.tf_idf(counts), counts.which
        dense = (self._coordinates(counts, ngrams) - self.mean) * self.gain
        inputs = torch.cat([dense[which], refer(ngrams, which, int(counts.hashes.sum()))], dim=1)
        return EncodedText(inputs, ngrams, counts.hashes[which], self.unfamiliar(counts))

    def unfamiliar(self, counts: Counts) -> Flags:
        """Mark the cells in another language, or in none."""
        return (self.tf_idf.known_shares(counts) < self.least_known)[counts.which]

    def _coordinates(self, counts: Counts, ngrams: SparseRows) -> Tensor:
        along = ngrams.among(self.common.numpy()).times(self.axes.double().numpy())
        lengths = np.log1p(counts.words.sum(1), dtype=np.float64)
        # Only the direction counts, since the axes hold more of their own rows than of others.
        directions = torch.nn.functional.normalize(torch.from_numpy(along))
        return torch.cat([torch.from_numpy(lengths)[:, None], directions], dim=1)


def fit_text(name: str, cells: pd.Series) -> Text:
    counts = count_ngrams(cells)
    tf_idf, n_texts = fit_tf_idf(counts), len(counts.hashes)
    ngrams, common = tf_idf(counts), tf_idf.commonest(AXES_NGRAMS)
    # As many axes as texts would span just those texts, which is safe only where they repeat.
    storable = max(n_texts // 2, int((np.bincount(counts.which) >= FEWEST_COPIES).sum()))
    rank = max(min(MOST_AXES, len(cells) // ROWS_AN_AXIS, storable), 1)
    some = ngrams.take(spread_rows(n_texts, AXES_TEXTS).numpy())
    axes = _leading_axes(some.among(common.numpy()), rank)
    least_known = FAMILIAR * float(np.quantile(tf_idf.known_shares(counts), 0.01))
    raw = Text(name, tf_idf, common, axes, torch.zeros(0), torch.ones(0), least_known)
    dense = raw._coordinates(counts, ngrams)[counts.which]
    variances = dense.var(0, correction=0)
    gain = torch.full_like(variances, (VARIANCE / max(float(variances[1:].sum()), 0.1)) ** 0.5)
    gain[0] = 0.5 / max(float(variances[0]), 0.25) ** 0.5
    return replace(raw, mean=dense.mean(0), gain=gain)


def require_short(cells: pd.Series) -> None:
    """Refuse a cell of text past the limit. The index counts the user's rows from zero."""
    lengths = np.array([len(cell) if isinstance(cell, str) else 0 for cell in cells.tolist()])
    if len(long := np.flatnonzero(lengths > MOST_CHARACTERS)):
        raise InvalidInput(
            "text_too_long",
            f"Column {quoted(cells.name)} has {lengths[long[0]]:,} characters in row "
            f"{cells.index[long[0]] + 1}, and a cell of text may have {MOST_CHARACTERS:,}. "
            "Shorten the cell.",
        )


def cannot_export(names: Sequence[str]) -> InvalidInput:
    return InvalidInput(
        "cannot_export",
        f"This model reads {listed(names) if names else 'a column'} as text, and ONNX cannot split "
        "and hash words as it does. Download it as a model file for `lowfold.load`, or fit again "
        "with the text in `exclude` or, if its cells repeat, in `categorical`.",
    )


def _leading_axes(rows: SparseRows, rank: int) -> Tensor:
    """Subspace iteration. Shapes: -> (columns, at most rank)."""
    probe = np.random.default_rng(0).standard_normal((rows.left.shape[0], rank + 12), np.float32)
    for _ in range(4):
        probe = torch.linalg.qr(torch.from_numpy(rows.times(rows.combined(probe)))).Q.numpy()
    axes, spreads, _ = torch.linalg.svd(torch.from_numpy(rows.combined(probe)), full_matrices=False)
    spanned: Tensor = axes[:, :rank][:, spreads[:rank] > 1e-3]
    return spanned.float().contiguous()
