"""Columns of words: the length of their texts, and where those lie on the axes of their topics."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Floats, spread_rows
from lowfold.drift import words
from lowfold.drift.evidence import Evidence, TwoSamples
from lowfold.preprocessing.texts import Text
from lowfold.storage import stored

MOST_TEXTS = 2000
"""More would cost time, and show only changes that are too small to matter."""
UNFAMILIAR = 0.03
"""The share of fresh texts that may be mostly of unknown words. The training texts cannot say."""


@stored("text_summary")
class TextSummary:
    means: Tensor
    variances: Tensor
    """Both are of the text's dense inputs, of which the first is its length."""
    n_texts: int


def summarise_text(text: Text, cells: pd.Series) -> TextSummary:
    inputs, _ = _read(text, cells)
    means, variances = (torch.from_numpy(f).float() for f in (inputs.mean(0), inputs.var(0)))
    return TextSummary(means, variances, len(inputs))


def compare_text(
    text: Text, before: TextSummary, cells: pd.Series, test: TwoSamples
) -> tuple[Evidence, list[str]]:
    """`cells` are those that are not empty, and `test` is on all the rows of both samples."""
    inputs, unfamiliar = _read(text, cells)
    test = TwoSamples(
        np.minimum(test.n_training, before.n_texts),
        np.minimum(test.n_batch, len(inputs)),
        test.level,
    )
    means, variances = before.means.double().numpy(), before.variances.double().numpy()
    moves = test.split(2 * len(means)).means(inputs.mean(0) - means, variances, inputs.var(0))
    share = np.full((1, 1), unfamiliar)
    foreign = test.split(2).shares(np.full((1, 1), UNFAMILIAR), share).where(share > UNFAMILIAR)
    told = []
    if foreign.drifted.any():
        share_told = words.percent(unfamiliar).capitalize()
        told.append(f"{share_told} of texts are mostly of words that training never saw.")
    if moves.drifted[0, 0]:
        logs = np.array([means[0], inputs[:, 0].mean()]) / float(text.gain[0]) + float(text.mean[0])
        told.append(words.moved("The words in a typical text", *np.expm1(logs)))
    if moves.drifted[0, 1:].any():
        told.append("The texts have another mix of words, as on other topics.")
    return moves.strongest() | foreign, told


def _read(text: Text, cells: pd.Series) -> tuple[Floats, float]:
    encoded = text.encode(cells.iloc[spread_rows(len(cells), MOST_TEXTS).numpy()])
    return encoded.inputs[:, : text.n_dense].double().numpy(), float(encoded.unfamiliar.mean())
