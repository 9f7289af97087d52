"""Makes a table ready for learning: which rows are usable, and which belong together."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lowfold.arrays import Integers
from lowfold.errors import InvalidInput, Notice, listed
from lowfold.losses.protocol import Loss
from lowfold.preprocessing.cells import number_cells
from lowfold.preprocessing.conventions import Conventions, find_conventions
from lowfold.preprocessing.encoder import fit_encoder, hash_rows
from lowfold.preprocessing.prose import find_texts, without_rare_sentences
from lowfold.preprocessing.signal_finding import with_signals
from lowfold.preprocessing.targets import (
    ClassTarget,
)
from lowfold.preprocessing.texts import require_short
from lowfold.selection import splits
from lowfold.supervised.dataset import EncodedTable, Roles
from lowfold.supervised.target_cells import Codes, labelled_rows

FEWEST_ROWS = 10
RARE_CLASS = 5
ENOUGH_POINTS = 50
"""With this many different feature rows, equal features make copies whatever their targets.
With fewer, the table is a design whose points fresh rows will repeat."""


def prepare(
    frame: pd.DataFrame,
    roles: Roles,
    loss: Loss,
    fewest_distinct: int = FEWEST_ROWS,
    conventions: Conventions | None = None,
    target_codes: Codes | None = None,
    group_copies: bool = True,
) -> EncodedTable:
    """Of several targets a row may lack some, which are NaN in the truth."""
    conventions = conventions or find_conventions(frame, roles.features, roles.categorical)
    frame, usable, warnings = labelled_rows(frame, roles, target_codes or {})
    if usable.sum() < FEWEST_ROWS:
        if usable.any() and not usable.all():
            loss.fit_target(frame[usable], roles.targets)  # More rows of one class would not help.
        reasons = "".join(f" {notice.message}" for notice in warnings)
        raise InvalidInput(
            "too_few_rows",
            f"The table has {usable.sum()} usable rows. A fit needs at least {FEWEST_ROWS}."
            + reasons,
        )
    if not usable.all():
        frame = frame[usable]
    target = loss.fit_target(frame, roles.targets)
    if isinstance(target, ClassTarget):
        warnings += _rare_classes(frame[roles.targets[0]])
    texts = find_texts(frame, roles.features, roles.named, roles.categorical)
    for name in texts:
        require_short(frame[name])
    features = frame[list(roles.features)]
    texts = tuple(name for name in texts if name not in roles.idle)
    encoder, notices = fit_encoder(features, roles.named, conventions, texts, roles.idle)
    encoder = replace(encoder, categories=tuple(map(without_rare_sentences, encoder.categories)))
    encoder = with_signals(encoder, frame)
    encoded, truth = encoder.encode(frame), target.read(frame)
    truth[np.isinf(truth)] = np.nan
    hashes = hash_rows(truth, encoded.hashes)
    by_chance = repeats_by_chance(frame[[*encoder.columns, *roles.targets]], hashes)
    if not by_chance and (n_distinct := len(np.unique(hashes))) < FEWEST_ROWS:
        require_rows(n_distinct, "different rows", fewest_distinct)
        message = (
            f"The {len(frame)} rows are copies of only {n_distinct} different ones. Copies are "
            "held out together, so the metrics say little."
        )
        warnings.append(Notice("few_distinct_rows", message))
    n_points = len(np.unique(encoded.hashes))
    few_points = n_points < min(ENOUGH_POINTS, len(frame))
    features_repeat = few_points or repeats_by_chance(frame[encoder.columns], encoded.hashes)
    copies = encoded.hashes if not features_repeat else None if by_chance else hashes
    declared = frame[roles.group] if roles.group else None
    groups = splits.find_groups(copies if group_copies else None, declared, len(frame))
    if groups.max() + 1 < splits.FEWEST_GROUPS:
        raise InvalidInput(
            "too_few_groups",
            f'Column "{roles.group}" has {groups.max() + 1} separate groups, as those that share a '
            "copy of a row count as one. Holding whole groups out needs at least "
            f"{splits.FEWEST_GROUPS}.",
        )
    timed = list(dict.fromkeys(filter(None, [roles.time, *encoder.dates])))
    dates = tuple(name for name in timed if frame[name].dtype.kind == "M" or name in encoder.dates)
    timelines = number_cells(frame, timed, dates, digits=dict(encoder.digits))
    return EncodedTable(
        encoder=encoder,
        target=target,
        loss=loss,
        positions=np.flatnonzero(usable),
        rows=encoded.matrix,
        truth=truth,
        weights=frame[roles.weight].to_numpy(np.float64) if roles.weight else np.ones(len(frame)),
        hashes=hashes,
        repeats_by_chance=by_chance,
        feature_hashes=encoded.hashes,
        features_repeat=features_repeat,
        groups=groups,
        time=roles.time,
        timelines=dict(zip(timed, timelines.T, strict=True)),
        dates=dates,
        exposure=frame[roles.exposure].to_numpy(np.float64) if roles.exposure else None,
        warnings=warnings + notices,
        ngrams=encoded.ngrams,
    )


def require_rows(count: int, what: str, fewest: int = FEWEST_ROWS) -> None:
    if count < fewest:
        raise InvalidInput(
            "too_few_rows", f"The table has {count} {what}. A fit needs at least {fewest}."
        )


def repeats_by_chance(frame: pd.DataFrame, hashes: Integers, most_distinct: float = 0.1) -> bool:
    """Say whether independent columns with these values would repeat rows about as often.

    Where they would, fresh rows repeat training rows too. Holding equal rows out together would
    then test only on combinations, or on labels for a combination, that training never saw.
    A column with over `most_distinct` different values a row says no.
    """
    twins = np.square(np.unique(hashes, return_counts=True)[1]).sum() / len(hashes) - 1
    expected = float(len(frame))
    for _, cells in frame.items():
        if twins == 0 or expected < max(twins / 50, 0.05):
            return False
        expected *= np.square(cells.value_counts(normalize=True, dropna=False)).sum()
        if cells.nunique() > most_distinct * len(frame):
            return False
    return bool(expected >= max(twins / 50, 0.05))


def _rare_classes(labels: pd.Series) -> list[Notice]:
    counts = labels.value_counts()
    rare = counts.index[counts < RARE_CLASS]
    message = (
        f"Fewer than {RARE_CLASS} rows have the class {listed(rare)}. The model knows such a "
        "class, but the metrics say little about it."
    )
    return [Notice("rare_classes", message)] if len(rare) else []
