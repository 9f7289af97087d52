"""Generated data sets, whose truth is kept so that jobs on them can report their true error."""

from pathlib import Path

from pydantic import Field

from app.tables.frames import table_of
from app.tables.limits import Limits
from app.tables.table import Summary, Table
from app.tables.writing import write_parquet
from app.tasks.contract import Schema
from lowfold.errors import InvalidInput, TooLarge
from lowfold.synthetic.generator import Generator
from lowfold.synthetic.problems import Name

LEAST_WIDTH = 16
"""Drawing a row takes about this many numbers, however few columns it is embedded in."""


class Synthetic(Schema):
    """A generated problem: points of a few dimensions, embedded in the columns `x0`, `x1`, ..."""

    problem: Name
    """Which manifold, and what is to be learnt on it."""
    n_rows: int = Field(ge=1)
    """How many rows to draw."""
    ambient_dim: int = Field(100, ge=1)
    """How many columns the points are embedded in. Together they are also named `x`."""
    seed: int = Field(0, ge=0, lt=2**53)
    """Chooses the rows. Another seed gives fresh rows of the same problem."""
    embedding_seed: int = Field(0, ge=0, lt=2**53)
    """Chooses how the points are laid into the columns."""
    noise: float | None = Field(None, ge=0, le=1e6)
    """The deviation of the noise on the target or the reward. By default the problem's own."""

    def generator(self) -> Generator:
        return Generator(self.problem, self.ambient_dim, self.embedding_seed, self.noise)

    def check(self, limits: Limits, most_cells: int) -> None:
        limits.check_shape(self.n_rows, self.ambient_dim)
        if self.n_rows * max(self.ambient_dim, LEAST_WIDTH) > most_cells:
            raise TooLarge(
                "too_many_cells",
                f"A generated table may have {most_cells:,} cells, with each row counted as at "
                f"least {LEAST_WIDTH}. Ask for fewer, or raise LOWFOLD_MAX_SYNTHETIC_CELLS.",
            )
        if self.ambient_dim < (least := self.generator().n_coordinates):
            raise InvalidInput(
                "invalid_request", f'`ambient_dim` must be at least {least} for "{self.problem}".'
            )
        if self.noise is not None and not self.generator().definition.noise:
            raise InvalidInput(
                "invalid_request", f'"{self.problem}" has no target or reward to add `noise` to.'
            )

    def write(self, parquet: Path) -> Summary:
        generator = self.generator()
        drawn = table_of(generator.draw(self.n_rows, self.seed).frame)
        table = Table(drawn.arrays, drawn.n_rows, blocks=dict.fromkeys(generator.features, "x"))
        write_parquet(table, parquet)
        return Summary(table.columns, table.n_rows, [])
