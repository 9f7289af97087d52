"""The largest contributions for each row of a table."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Floats, Integers, in_batches
from lowfold.explanation.explainer import Explainer
from lowfold.explanation.paths import Points
from lowfold.explanation.subjects import Subject
from lowfold.explanation.texts import beside_blanks

BATCH_CELLS = 2**21


@dataclass(frozen=True)
class Contributions:
    """With `base`, they add up to the subject's outputs."""

    base: Floats
    """(rows, asked), as is `rest`."""
    columns: Integers
    """(rows, asked, top): positions among the encoder's columns, by falling size."""
    values: Floats
    rest: Floats
    unknown: Floats
    """(rows, 1), as in `Encoded`."""


@torch.no_grad()
def explain_rows(
    subject: Subject,
    explainer: Explainer,
    frame: pd.DataFrame,
    outputs: Integers,
    top: int,
    less: int | None = None,
) -> Contributions:
    """Explain some outputs of each row, or each one's difference from the output `less`.

    Shapes: `outputs` (rows, asked).
    """
    encoder, asked = subject.encoder, torch.from_numpy(outputs)
    if less is not None:
        asked = torch.nn.functional.pad(asked, (0, 1), value=less)
    n_rows = max(BATCH_CELLS // (asked.shape[1] * len(encoder.sources)), 1)
    parts = []
    for start in range(0, max(len(frame), 1), n_rows):
        piece, which = frame.iloc[start : start + n_rows], asked[start : start + n_rows]
        encoded, base = encoder.encode(piece, torch.float64), explainer.base[which]
        rows = subject.with_times(encoded.matrix, piece)
        credit = _contributions(subject, explainer, rows, which)
        if less is not None:
            base, credit = base[:, :-1] - base[:, -1:], credit[:, :-1] - credit[:, -1:]
        order = credit.abs().argsort(dim=2, descending=True, stable=True)
        columns, rest = order[..., :top].clone(), credit.gather(2, order[..., top:]).sum(2)
        parts.append((base, columns, credit.gather(2, columns), rest, encoded.unknown))
    return Contributions(*(np.concatenate(part) for part in zip(*parts, strict=True)))


def _contributions(subject: Subject, explainer: Explainer, rows: Tensor, outputs: Tensor) -> Tensor:
    if not len(rows):
        return rows.new_zeros(*outputs.shape, len(subject.encoder.columns))
    references = explainer.references
    with beside_blanks(subject.encoder, rows, references.rows) as (rows, blanks):
        explainer = replace(explainer, references=Points(blanks, references.values))
        return explainer(Points(rows, in_batches(subject.function, rows)), outputs)
