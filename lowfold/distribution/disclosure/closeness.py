"""Whether generated rows lie nearer training rows than held-out ones."""

import numpy as np
import pandas as pd
import torch

from lowfold.arrays import Floats, Integers, in_batches, squared_distances
from lowfold.distribution.disclosure.control import BesideControl, Persons, beside_control
from lowfold.distribution.samples import Sample, hash_in_blocks
from lowfold.intervals import Averager, Interval

NEAR_SHARE = 0.005
"""A near copy is nearer than all but this share of held-out persons come to a generated row."""
PLACED_ROWS, ROWS_AT_ONCE = 3000, 500


def exact_matches(
    real: Integers, generated: Integers, persons: Persons, confidence: float
) -> BesideControl:
    """Compare the shares of rows whose cells all come back, given the rows' hashes."""
    return beside_control(*persons.means(np.isin(real, generated)), confidence)


def near_copies(training: Floats, held_out: Floats, confidence: float) -> BesideControl:
    """Compare the shares of persons who are unusually close to a generated row.

    An average over persons, such as an AUC, hardly moves when only a few of them are copied.
    """
    bar = np.sort(held_out)[-1 - int(NEAR_SHARE * len(held_out))]
    return beside_control(1.0 * (training > bar), 1.0 * (held_out > bar), confidence)


def copied_share(
    generated: Sample, training: Sample, held_out: Sample, confidence: float
) -> Interval:
    """Return the share of rows nearer the training rows than they would be to as many fresh ones.

    Thinning the training rows to the held-out rows' number would hide most copies. Instead all
    compete, and the held-out rows' wins are scaled by the share that is their due.
    """
    real, centre = torch.cat([held_out.points, training.points]), held_out.points.mean(0)
    some = generated.points[:PLACED_ROWS]
    # Equal rows share their wins.
    which = pd.factorize(hash_in_blocks(real.numpy()))[0]
    firsts, counts = np.unique(which, return_index=True, return_counts=True)[1:]
    real = real[firsts].double().sub_(centre)
    nearest = in_batches(
        lambda batch: torch.from_numpy(
            squared_distances(batch.double() - centre, real).numpy().argmin(1)
        ),
        some,
        ROWS_AT_ONCE,
    )
    wins = (np.bincount(nearest.numpy(), minlength=len(real)) / counts)[which[: len(held_out)]]
    due, rows = len(some) / len(which), Averager(np.ones(len(wins)), held_out.persons, confidence)
    share = max(1 - rows.mean(wins) / (2 * due), 0.0)
    if rows.n_groups < 2:
        return Interval(share, None, None)
    error = max(rows.standard_error(wins), (due / len(wins)) ** 0.5) / (2 * due)
    margin = rows.critical_value * error
    return Interval(share, max(share - margin, 0.0), min(share + margin, 1.0))
