"""A few rows whose moments are those of many."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

SWEEPS = 2


def herd(similarities: Tensor, n_rows: int) -> Tensor:
    """Return the rows whose mean, in a kernel's features, is nearest to that of all.

    They are chosen one at a time, and then each is swapped for the best in view of the others.
    Shapes: (rows, rows) of the kernel -> (n_rows,).
    """
    to_all, to_itself = similarities.mean(1), similarities.diagonal() / 2
    chosen: list[int] = []
    to_chosen = torch.zeros_like(to_all)
    for turn in range((1 + SWEEPS) * n_rows):
        if turn >= n_rows:
            to_chosen -= similarities[chosen.pop(0)]
        chosen.append(int((to_chosen + to_itself - (len(chosen) + 1) * to_all).argmin()))
        to_chosen += similarities[chosen[-1]]
    return torch.tensor(chosen)


def deal(similarities: Tensor, n_parts: int) -> Tensor:
    """Split the rows into equal parts, each like the whole. Return each row's part."""
    parts, to_parts = [], similarities.new_zeros(n_parts, len(similarities))
    for rows in torch.arange(len(similarities)).split(n_parts):
        parts.append(torch.from_numpy(linear_sum_assignment(to_parts[:, rows].T.numpy())[1]))
        to_parts[parts[-1]] += similarities[rows]
    return torch.cat(parts)
