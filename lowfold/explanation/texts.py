"""A text is measured from one with no words, since a model stores no text to compare it with.

Rows refer to their n-grams weakly, so the rows yielded here are good only inside the `with` block.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack
from torch import Tensor

from lowfold.preprocessing.encoder import Encoder
from lowfold.preprocessing.sparse_rows import REFERENCE_WIDTH, SparseRows, refer


@contextmanager
def without_words(encoder: Encoder, rows: Tensor) -> Iterator[Tensor]:
    """Yield the rows with no n-grams in their texts."""
    blanks = [text.encode(pd.Series([""], name=text.name)) for text in encoder.texts]
    rows = rows.clone() if blanks else rows
    for blank, inputs in zip(blanks, encoder.text_inputs, strict=True):
        rows[:, inputs[-REFERENCE_WIDTH:]] = blank.inputs[:, -REFERENCE_WIDTH:].to(rows)
    yield rows


@contextmanager
def beside_blanks(
    encoder: Encoder, rows: Tensor, blanks: Tensor
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield both with their n-grams in one table, as rows that are mixed must have them."""
    kept = []
    for ngrams, of_text in zip(encoder.ngrams_of(rows), encoder.text_inputs, strict=True):
        inputs = of_text[-REFERENCE_WIDTH:]
        blank = csr_array((1, ngrams.left.shape[1]), dtype=ngrams.left.dtype)
        kept.append(SparseRows(csr_array(vstack([ngrams.left, blank])), ngrams.right))
        references = refer(kept[-1], np.arange(len(rows) + 1), 0)
        rows, blanks = rows.clone(), blanks.clone()
        rows[:, inputs], blanks[:, inputs] = references[:-1], references[-1]
    yield rows, blanks
