"""How large a table may be."""

from dataclasses import dataclass

from lowfold.errors import TooLarge

GIB = 1 << 30
HELD_COPIES = 8
"""About how many times its own size the text of JSON or of a workbook takes once parsed."""


@dataclass(frozen=True)
class Limits:
    """Sizes past which input is refused. All are counted after decompression."""

    max_cells: int = 250_000_000
    max_columns: int = 100_000
    max_decompressed_bytes: int = 4 * GIB
    max_json_depth: int = 16
    max_memory_bytes: int = 8 * GIB
    """What the reading process may allocate."""
    max_seconds: int = 900
    """How long the reading process may run."""
    max_rows: int | None = None
    """For the rows of one request to a model."""

    def check_table(self, n_rows: int, n_columns: int) -> None:
        self.check_rows(n_rows)
        self.check_shape(n_rows, n_columns)

    def check_rows(self, n_rows: int) -> None:
        if self.max_rows is not None and n_rows > self.max_rows:
            raise TooLarge(
                "too_many_rows",
                f"One request to this model takes up to {self.max_rows:,} rows, and this has at "
                f"least {n_rows:,}.",
            )

    def check_shape(self, n_rows: int, n_columns: int) -> None:
        """Refuse a table that has at least this many rows and columns, if that is too many."""
        if n_columns > self.max_columns:
            raise TooLarge(
                "too_many_columns",
                f"The table has at least {n_columns:,} columns, and the limit is "
                f"{self.max_columns:,}. Send fewer columns or, if the file has a column for each "
                "sample, set the `transpose` option to true.",
            )
        if n_rows * n_columns > self.max_cells:
            raise TooLarge(
                "too_many_cells",
                f"The table has at least {n_rows * n_columns:,} cells, and the limit is "
                f"{self.max_cells:,}. Send fewer rows or columns.",
            )

    def check_bytes(self, n_bytes: int) -> None:
        """Refuse a file that unpacks to at least this size, if that is too much."""
        if n_bytes > self.max_decompressed_bytes:
            raise TooLarge(
                "too_large_decompressed",
                f"The file holds more than {self.max_decompressed_bytes:,} bytes once "
                "decompressed, which is the limit. Send fewer rows or columns.",
            )

    def check_held(self, kind: str, n_bytes: int) -> None:
        """Refuse the text of a format that is parsed whole, if it could not fit in memory."""
        if n_bytes > (most := self.max_memory_bytes // HELD_COPIES):
            raise TooLarge(
                "too_large_decompressed",
                f"The {kind} holds more than {most:,} bytes once decompressed, which is the limit "
                "for that format. Send CSV or Parquet.",
            )

    def too_deep(self) -> TooLarge:
        return TooLarge(
            "json_too_deep",
            f"The JSON is nested more than {self.max_json_depth} levels deep, which is the "
            "limit. Send a list of flat objects, one for each row.",
        )

    def out_of_memory(self) -> TooLarge:
        return TooLarge(
            "reader_out_of_memory",
            f"Reading the file needs more than {self.max_memory_bytes >> 20:,} MiB of memory, "
            "which is the limit. Send fewer rows or columns, or send Parquet.",
        )
