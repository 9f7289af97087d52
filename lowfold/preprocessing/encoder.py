"""The one encoder: number, date, category, text and empty cells to a matrix. It reads no labels."""

import math
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import BATCH_ROWS, Floats, Integers, spread_rows
from lowfold.errors import InvalidInput, Notice, listed
from lowfold.preprocessing.blanking import MissingCode, blank_codes, place_codes, spread_codes
from lowfold.preprocessing.categories import EMPTY, Category, NumberCategory, fit_category
from lowfold.preprocessing.cells import BLOCK_CELLS, column_blocks, offset_hours, row_pieces
from lowfold.preprocessing.cells import number_cells as number_cells
from lowfold.preprocessing.clocks import DAY_HOURS
from lowfold.preprocessing.conventions import Conventions
from lowfold.preprocessing.cycles import CYCLE_DAYS as CYCLE_DAYS
from lowfold.preprocessing.cycles import WEEK, clock_periods, date_periods
from lowfold.preprocessing.hashing import hash_rows as hash_rows
from lowfold.preprocessing.identifiers import is_identifier
from lowfold.preprocessing.numbers import (
    IMPUTER_ROWS,
    Imputer,
    Scaler,
    column_statistics,
    fit_imputer,
)
from lowfold.preprocessing.overshoot import overshoots, wild_overshoot
from lowfold.preprocessing.running_times import RunningTimes
from lowfold.preprocessing.signals import Signal
from lowfold.preprocessing.sparse_rows import REFERENCE_WIDTH, SparseRows, follow
from lowfold.preprocessing.texts import Text, fit_text, require_short
from lowfold.preprocessing.time_finding import find_running_times
from lowfold.preprocessing.unseen import (
    unread_times,
    unseen_codes,
    unseen_gaps,
    unseen_levels,
    unseen_words,
)
from lowfold.storage import stored

MOST_GAP_FLAGS = 32
"""Number columns whose being empty is an input. Scattered gaps in a wide table say nothing."""
INFERRED_SHARE, USUAL_ROWS = 0.5, 0.99
"""A row's empty cells are left to inference up to this share of them, or up to the share within
which so many of the training rows stay."""
WILDEST = 2.0


@dataclass(frozen=True)
class Encoded:
    """Rows as numbers."""

    matrix: Tensor
    """(rows, inputs): the number columns first, then cycles, flags of gaps and levels, texts."""
    hashes: Integers
    """Equal for rows whose cells are equal."""
    unknown: Tensor
    """(rows, 1): zero for a row that is no emptier than training's, and one for an empty one."""
    wild: Tensor
    """(rows, 1): above one for a row with a cell far wilder than training's, and at most two."""
    ngrams: tuple[SparseRows, ...] = ()
    """What the texts' inputs refer to. Keep them for as long as a learner reads the matrix."""

    @property
    def cell_distance(self) -> Tensor:
        """(rows, 1): above one where only inference or clamping makes a row look ordinary."""
        return self.wild.maximum(self.unknown.sign() + self.unknown)


@stored("encoder", imputer="filler")
class Encoder:
    numbers: tuple[str, ...]
    """Number, boolean, date and clock columns. A date counts days, and a time of day hours."""
    dates: tuple[str, ...]
    scaler: Scaler
    imputer: Imputer
    gaps: tuple[int, ...]
    """The number columns that have a flag for an empty cell."""
    complete: tuple[int, ...]
    """The number columns that had no empty cell."""
    cycles: tuple[tuple[int, float], ...]
    """A date or clock column and a period in its unit, read as a sine and a cosine."""
    categories: tuple[Category, ...]
    missing: tuple[MissingCode, ...] = ()
    clocks: tuple[str, ...] = ()
    """The number columns that arrive as text such as 13:05."""
    codes: tuple[NumberCategory, ...] = ()
    """The number columns that are read as categories too. Their inputs follow the levels'."""
    n_local: int = 0
    """So many of the cycles, the last, go by the local time of their date and not by UTC."""
    empty: tuple[tuple[int, str], ...] = ()
    """Each column left out as empty, after so many number columns. It may be a hole in a grid."""
    digits: tuple[tuple[str, int], ...] = ()
    """The dates and clocks that arrive as so many digits, such as 20200131 or 0930."""
    most_empty: float = 1.0
    """The share of a row's cells that may be empty before it counts as partly unknown."""
    signals: tuple[Signal, ...] = ()
    texts: tuple[Text, ...] = ()
    """The categories that are read as words. Their inputs come last."""
    keywords: tuple[tuple[str, int], ...] = ()
    """A text, and one of its n-grams that has a flag. These come just before the texts' inputs."""
    running: RunningTimes | None = None
    wild_overshoot: float | None = None
    """How far beyond the scaler's limits a cell marks its row. A model from 0.1.0 does not know."""

    @property
    def columns(self) -> list[str]:
        return [*self.numbers, *(category.name for category in self.categories)]

    @cached_property
    def sources(self) -> list[int]:
        """For each input, the position in `columns` of the column that it comes from."""
        first = len(self.numbers)
        cycles = [column for column, _ in self.cycles for _ in range(2)]
        levels = [first + i for i, c in enumerate(self.categories) for _ in range(c.width)]
        codes = [code.column for code in self.codes for _ in range(len(code.levels))]
        texts = [name for text in self.texts for name in [text.name] * text.width]
        words = map(self.columns.index, [*(name for name, _ in self.keywords), *texts])
        return [*range(first), *cycles, *self.gaps, *levels, *codes, *words]

    @cached_property
    def followed(self) -> dict[int, int]:
        """For each number column that is a date and advances with another, that other."""
        pairs = self.running.leader_of.items() if self.running else ()
        return {column: leader for column, leader in pairs if column != leader}

    @property
    def own_dates(self) -> list[str]:
        """Those that say when a row was made, as one of birth does not."""
        leaders = {self.numbers[i] for i in self.running.leaders} if self.running else set()
        return [name for name in self.dates if name in leaders]

    @property
    def first_flag_input(self) -> int:
        """The flags of gaps and then of levels follow the number columns and their cycles."""
        return len(self.numbers) + 2 * len(self.cycles)

    @property
    def first_text_input(self) -> int:
        return len(self.sources) - sum(text.width for text in self.texts)

    @cached_property
    def text_inputs(self) -> list[range]:
        ends = accumulate((text.width for text in self.texts), initial=self.first_text_input)
        return [range(*pair) for pair in pairwise(ends)]

    def ngrams_of(self, rows: Tensor) -> list[SparseRows]:
        """Return each text's sparse rows. Shapes: (rows, encoded inputs)."""
        return [follow(rows[:, inputs[-REFERENCE_WIDTH:]]) for inputs in self.text_inputs]

    def cells(self, frame: pd.DataFrame, names: Sequence[str] | None = None) -> Floats:
        """Return some number columns, or all, with NaN for an empty cell or a code for one."""
        names = self.numbers if names is None else names
        values = number_cells(frame, names, self.dates, self.clocks, dict(self.digits))
        return blank_codes(values, names, self.missing)

    def encode(self, frame: pd.DataFrame, dtype: torch.dtype = torch.float32) -> Encoded:
        require_columns(frame, self.columns)
        at = self.first_flag_input + len(self.gaps)
        matrix = torch.zeros(len(frame), len(self.sources), dtype=dtype)
        hashes, (n_empty, wild) = np.zeros(len(frame), dtype=np.int64), np.zeros((2, len(frame)))
        for rows, part in row_pieces(frame, BLOCK_CELLS // max(len(self.numbers), 1)):
            values = self.cells(part)
            hashes[rows], n_empty[rows] = hash_rows(values), (~np.isfinite(values)).sum(1)
            matrix[rows, :at] = self._number_inputs(torch.from_numpy(values), part)
            if self.wild_overshoot:
                limits = self.scaler.low.numpy(), self.scaler.high.numpy()
                wild[rows] = overshoots(values, *limits) / self.wild_overshoot
        for category in self.categories:
            codes = category.codes(frame[category.name])
            _switch_on(matrix[:, at:], category.inputs(codes))
            at += category.width
            n_empty += codes == EMPTY
            hashes = hash_rows(codes[:, None].astype(np.float64), hashes)
        for code in self.codes:
            cells = self.cells(frame, [self.numbers[code.column]])[:, 0]
            _switch_on(matrix[:, at:], code.inputs(cells))
            at += len(code.levels)
        by_name = {text.name: text.encode(frame[text.name]) for text in self.texts}
        for i, (name, ngram) in enumerate(self.keywords):
            matrix[:, at + i] = by_name[name].has(ngram)
        texts = list(by_name.values())
        for text, inputs in zip(texts, self.text_inputs, strict=True):
            matrix[:, inputs.start : inputs.stop] = text.inputs
            hashes = hash_rows(text.hashes[:, None].astype(np.float64), hashes)
        beyond = (n_empty / len(self.columns) - self.most_empty).clip(min=0)
        always_filled = {category.name for category in self.categories if not category.has_empty}
        unread = sum(
            text.unfamiliar | (frame[name].isna().to_numpy() & (name in always_filled))
            for name, text in by_name.items()
        ) / len(self.columns)
        unknown = np.maximum(beyond / (1 - self.most_empty or 1), unread)
        return Encoded(
            matrix,
            hashes,
            torch.from_numpy(unknown[:, None]),
            torch.from_numpy(wild.clip(max=WILDEST)[:, None]),
            tuple(text.ngrams for text in texts),
        )

    def batches(self, frame: pd.DataFrame) -> Iterator[Encoded]:
        """Encode for serving: in double precision, a batch at a time, and at least one batch."""
        self.require_short_texts(frame)
        for _, part in row_pieces(frame, 8 * BLOCK_CELLS // len(self.sources)):
            encoded = self.encode(part, torch.float64)
            for i, rows in enumerate(encoded.matrix.split(BATCH_ROWS)):
                which = slice(i * BATCH_ROWS, (i + 1) * BATCH_ROWS)
                unknown, wild = encoded.unknown[which], encoded.wild[which]
                yield Encoded(rows, encoded.hashes[which], unknown, wild, encoded.ngrams)

    def require_short_texts(self, frame: pd.DataFrame) -> None:
        if self.texts:
            require_columns(frame, self.columns)
        for text in self.texts:
            require_short(frame[text.name].reset_index(drop=True))

    def unseen(self, frame: pd.DataFrame) -> list[Notice]:
        """Warn of categories, and of empty cells, that training never saw."""
        notices = [*unseen_levels(frame, self.categories), *unseen_words(frame, self.texts)]
        for code in self.codes:
            name = self.numbers[code.column]
            notices += unseen_codes(frame[name], self.cells(frame, [name])[:, 0], code)
        for name in self.clocks:
            notices += unread_times(name, frame[name], dict(self.digits).get(name, 0))
        empty = np.zeros(len(self.numbers), dtype=np.bool_)
        for _, part in row_pieces(frame, BLOCK_CELLS // max(len(empty), 1)):
            empty |= ~np.isfinite(self.cells(part)).all(0)
        names = [self.numbers[i] for i in self.complete if empty[i]] if empty.any() else []
        return [*notices, *unseen_gaps(frame, names, self.categories)]

    def unit_steps(self) -> Tensor:
        """Return the encoded change for one unit of each number column, and zero for a time."""
        varies = self.scaler.high > self.scaler.low
        times = {*self.dates, *self.clocks}
        is_number = torch.tensor([name not in times for name in self.numbers], dtype=torch.bool)
        return (varies & is_number) / self.scaler.scale

    def column_gradients(self, matrix: Tensor, gradients: Tensor) -> Tensor:
        """Carry gradients back to the number columns' units. Shapes: (rows, inputs) twice."""
        scaler, at = self.scaler, len(self.numbers)
        unclipped = (matrix[:, :at] > scaler(scaler.low)) & (matrix[:, :at] < scaler(scaler.high))
        by_column = gradients[:, :at] * unclipped / scaler.scale
        if self.running:
            by_column = self.running.carried_back(by_column, matrix[:, :at], scaler)
        for column, days in self.cycles:
            turn = gradients[:, at] * matrix[:, at + 1] - gradients[:, at + 1] * matrix[:, at]
            by_column[:, column] += turn * (2 * math.pi / days)
            at += 2
        return by_column

    def _number_inputs(self, values: Tensor, frame: pd.DataFrame) -> Tensor:
        scaled = self.scaler(self.running.held(values) if self.running else values)
        empty = scaled[:, list(self.gaps)].isnan()
        for signal in self.signals:
            signal.fill(scaled, self.scaler)
        if not self.gaps and not self.cycles:
            return self.imputer.fill(scaled)
        angles = []
        for i, (column, period) in enumerate(self.cycles):
            times = values[:, [column]]
            if i >= len(self.cycles) - self.n_local:
                times += (
                    torch.tensor(offset_hours(frame, self.numbers[column]))[:, None] / DAY_HOURS
                )
            angles.append(times * (2 * math.pi / period))
        waves = [wave(angle).nan_to_num() for angle in angles for wave in (torch.sin, torch.cos)]
        return torch.cat([self.imputer.fill(scaled), *waves, empty], dim=1)


def fit_encoder(
    frame: pd.DataFrame,
    named: Collection[str] = (),
    conventions: Conventions | None = None,
    texts: Collection[str] = (),
    idle: Collection[str] = (),
) -> tuple[Encoder, list[Notice]]:
    """Learn how to read each column. Those in `named` are kept even if they look like ids.

    Of an `idle` text, as of an id, all that is read is whether a cell is empty.
    """
    conventions = conventions or Conventions()
    types = dict(zip(frame.columns, frame.dtypes, strict=True))
    empty = [str(name) for name, count in frame.count().items() if count == 0]
    usable = frame.columns.drop(empty).tolist()
    present = set(usable)
    clocks = dict.fromkeys(name for name in conventions.clocks if name in present)
    digits = {name: n for name, n in conventions.digits.items() if name in present}
    named = {*named, *clocks, *digits, *texts}
    ids = dict.fromkeys(
        name
        for name in usable
        if name in idle
        or (name not in named and types[name].kind != "f" and is_identifier(name, frame[name]))
    )
    if len(ids) == len(usable):
        raise InvalidInput(
            "no_features",
            f"No column is left to learn from: {listed(types)} hold only ids, one-off text or "
            "empty cells. To use one all the same, name it in `features`.",
        )
    numbers = tuple(n for n in usable if n in clocks or (types[n].kind in "fiubM" and n not in ids))
    dates = tuple(
        name
        for name in numbers
        if types[name].kind == "M" or (name in digits and name not in clocks)
    )
    categories = tuple(
        fit_category(name, frame[name], keep_levels=name not in ids and name not in texts)
        for name in usable
        if types[name].kind not in "fiubM" and name not in clocks
        if name not in ids or frame[name].hasnans
    )
    times = set(dates)
    # Among dates a code is no date, and so empty, while a real date may count 9999 days.
    coded = place_codes({n: codes for n, codes in conventions.missing.items() if n not in digits})

    def read(rows: pd.DataFrame, names: Sequence[str]) -> Floats:
        return blank_codes(number_cells(rows, names, times, clocks, digits), names, coded)

    statistics = [np.empty((4, 0))]
    gaps: dict[bytes, tuple[int, int]] = {}
    complete: list[int] = []
    n_empty = frame[[category.name for category in categories]].isna().to_numpy().sum(1)
    overshoot = np.zeros(len(frame))
    for block in column_blocks(len(numbers), len(frame)):
        values = read(frame, numbers[block])
        statistics.append(column_statistics(values))
        overshoot = np.maximum(overshoot, overshoots(values, *statistics[-1][2:]))
        missing = ~np.isfinite(values)
        n_empty = n_empty + missing.sum(1)
        complete += (block.start + np.flatnonzero(~missing.any(0))).tolist()
        for column in np.flatnonzero(missing.any(0)):
            pattern = np.packbits(missing[:, column]).tobytes()
            gaps.setdefault(pattern, (-missing[:, column].sum(), block.start + int(column)))
    exact = Scaler(*torch.from_numpy(np.hstack(statistics)))
    if (boundless := ~exact.scale.isfinite()).any():
        raise InvalidInput(
            "feature_scale",
            f"{listed([numbers[int(boundless.nonzero()[0])]])} spans more than the largest number "
            "there is. Empty any cells that stand for a missing value, or use a larger unit.",
        )
    scaler, position = exact.coarsened(), {name: i for i, name in enumerate(numbers)}
    cycles = [
        (position[name], period)
        for names, periods in ((dates, date_periods), (clocks, clock_periods))
        for name in names
        for period in periods(read(frame, [name])[:, 0])
    ]
    # The cycles by UTC stay: a server's load follows them, as a shop's follows the local hour.
    local = [c for c in cycles if numbers[c[0]] in conventions.local and c[1] <= WEEK]
    place = {name: i for i, name in enumerate(types)}
    some = read(frame.iloc[spread_rows(len(frame), IMPUTER_ROWS).numpy()], numbers)
    dated = {name: position[name] for name in dates}
    usually_empty = float(np.quantile(n_empty, USUAL_ROWS, method="lower"))
    encoder = Encoder(
        numbers,
        dates,
        scaler,
        fit_imputer(scaler(torch.from_numpy(some)).float()),
        tuple(sorted(column for _, column in sorted(gaps.values())[:MOST_GAP_FLAGS])),
        tuple(complete),
        (*cycles, *local),
        categories,
        spread_codes(coded, numbers, exact, skip={*dates, *clocks}),
        tuple(clocks),
        n_local=len(local),
        empty=tuple(
            (bisect_left(numbers, place[name], key=place.__getitem__), name) for name in empty
        ),
        digits=tuple(digits.items()),
        most_empty=max(usually_empty / (len(numbers) + len(categories)), INFERRED_SHARE),
        texts=tuple(fit_text(c.name, frame[c.name]) for c in categories if c.name in texts),
        running=find_running_times(some, dated, exact.greatest) if dates else None,
        wild_overshoot=wild_overshoot(overshoot),
    )
    warnings = conventions.notices()
    if unread := [name for name in ids if name in idle]:
        message = f"Left out the words of {listed(unread)}: in validation they added nothing "
        warnings.append(Notice("unused_text", message + "to the other columns."))
    if others := [name for name in ids if name not in idle]:
        message = f"Left out {listed(others)}: ids or text that rarely repeats. "
        if gappy := [name for name in others if frame[name].hasnans]:
            message += f"Of {listed(gappy)}, only whether a cell is empty is used. "
        warnings.append(Notice("id_columns", message + "To use one, name it in `features`."))
    if empty:
        warnings.append(Notice("empty_columns", f"Left out {listed(empty)}: every cell is empty."))
    return encoder, warnings


def require_columns(frame: pd.DataFrame, names: Sequence[str]) -> None:
    if absent := set(names).difference(frame.columns.tolist()):
        missing = listed([name for name in names if name in absent])
        raise InvalidInput("missing_columns", f"The model needs {missing}, which the rows lack.")


def _switch_on(flags: Tensor, inputs: Integers) -> None:
    on = np.flatnonzero(inputs >= 0)
    flags[on, inputs[on]] = 1
