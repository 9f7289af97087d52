"""Keeps the n-grams that several texts share, and weighs each by how rare it is."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.preprocessing.ngrams import N_HASHES, Counts
from lowfold.preprocessing.sparse_rows import SparseRows
from lowfold.storage import stored

FEWEST_TEXTS = 3
"""A word or a pair is kept if so many different texts have it. Rarer ones teach little, and from
their hashes a sentence could be pieced together."""
FEWEST_USES = 2
"""The same for character n-grams, which say nothing of the words' order."""
FEWEST_COPIES = 5
"""A text in so many rows is an n-gram itself. Its hash tells nothing but to one who has it all."""
MOST_NGRAMS = 2**16
"""Of words, and as many of characters. A model stores a weight for each, and each output."""
MULTIPLIED_CELLS = 2**21
"""Texts' character n-grams are only ever written out about so many at a time."""


@stored("vocabulary")
class Vocabulary:
    hashes: Tensor
    """In rising order."""
    idf: Tensor
    """Inverse document frequencies."""

    def weighted(self, counts: csr_array) -> csr_array:
        """Shapes: (rows, every hash) -> (rows, the hashes kept)."""
        hashes = self.hashes.numpy()
        kept = np.searchsorted(hashes, counts.indices.astype(hashes.dtype))
        known = np.append(hashes, -1)[kept] == counts.indices
        starts = np.r_[0, known.cumsum()][counts.indptr]
        cells = counts.data[known] * self.idf.numpy()[kept[known]].astype(np.float32)
        return csr_array((cells, kept[known], starts), (counts.shape[0], len(hashes)))


@stored("tf_idf")
class TfIdf:
    terms: Vocabulary
    spellings: Vocabulary

    def __call__(self, counts: Counts) -> SparseRows:
        """Return a row for each text. Its words and its characters each have length one."""
        by_term, words = self.terms.weighted(_damped(counts.terms)), _damped(counts.words)
        by_word = self.spellings.weighted(counts.spellings)
        pieces = np.cumsum(words @ np.diff(by_word.indptr)) // MULTIPLIED_CELLS
        texts = np.split(np.arange(len(pieces)), np.flatnonzero(np.diff(pieces)) + 1)
        norms = np.concatenate([_norms(words[some] @ by_word) for some in texts])
        met = np.unique(by_term.indices)
        left = [_over(by_term, _norms(by_term))[:, met], _over(words, norms)]
        right = [sparse.eye_array(by_term.shape[1], dtype=np.float32, format="csr")[met], by_word]
        return SparseRows(sparse.hstack(left, format="csr"), sparse.block_diag(right, format="csr"))

    def known_shares(self, counts: Counts) -> Floats:
        """Return the share of each text that is in known words, or one if it has none."""
        sizes = np.diff(counts.spellings.indptr)
        shares = np.diff(self.spellings.weighted(counts.spellings).indptr) / sizes
        # Cubed, since any word in the same alphabet has some known pairs of letters.
        n_all, n_known = counts.words @ sizes, counts.words @ (sizes * shares**3)
        return np.where(n_all > 0, n_known / n_all.clip(min=1), 1.0)

    def commonest(self, most: int) -> Tensor:
        """Return their columns, in order."""
        idf = torch.cat([self.terms.idf, self.spellings.idf])
        return idf.argsort(stable=True)[:most].sort().values


def fit_tf_idf(counts: Counts) -> TfIdf:
    n_texts, repeated = len(counts.hashes), np.bincount(counts.which) >= FEWEST_COPIES
    wholes = counts.hashes[repeated] % N_HASHES
    having = np.r_[counts.terms.indices, np.repeat(wholes, FEWEST_TEXTS)]
    terms = _vocabulary(*np.unique(having, return_counts=True), FEWEST_TEXTS, n_texts)
    # A text counts once for each of its words that has the n-gram, which spares multiplying out.
    by_word = np.bincount(counts.words.indices, minlength=counts.words.shape[1])
    hashes, which = np.unique(counts.spellings.indices, return_inverse=True)
    frequencies = np.bincount(which, np.repeat(by_word, np.diff(counts.spellings.indptr)))
    return TfIdf(terms, _vocabulary(hashes, frequencies, FEWEST_USES, n_texts))


def _vocabulary(
    hashes: NDArray[np.integer], frequencies: Floats | Integers, fewest: int, n_texts: int
) -> Vocabulary:
    n_kept = min(int((frequencies >= fewest).sum()), MOST_NGRAMS)
    kept = np.sort(np.argsort(-frequencies, kind="stable")[:n_kept])
    idf = 1 + np.log((n_texts + 1) / (frequencies[kept].clip(max=n_texts) + 1))
    return Vocabulary(torch.tensor(hashes[kept]).int(), torch.tensor(idf).float())


def _damped(counts: csr_array) -> csr_array:
    return csr_array((1 + np.log(counts.data), counts.indices, counts.indptr), counts.shape)


def _norms(rows: csr_array) -> Floats:
    squares = csr_array((np.square(rows.data), rows.indices, rows.indptr), rows.shape)
    return np.asarray(np.sqrt(squares @ np.ones(rows.shape[1], np.float32)).clip(min=1))


def _over(rows: csr_array, divisors: Floats) -> csr_array:
    cells = rows.data / np.repeat(divisors, np.diff(rows.indptr))
    return csr_array((cells, rows.indices, rows.indptr), rows.shape)
