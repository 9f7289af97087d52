import io

import numpy as np

from app.tables.stored import read_stored
from app.tables.table import Table
from app.tables.writing import write_parquet


def test_columns_are_fetched_in_the_files_order_however_they_are_asked_for():
    class Watched(io.BytesIO):
        def read(self, size=-1):
            places.append(self.tell())
            return super().read(size)

    table, places = Table({f"x{i}": np.arange(4.0) + i for i in range(30)}, 4), []
    write_parquet(table, file := Watched())
    backwards = {name.upper(): "number" for name in reversed(table.arrays)}
    read = read_stored(file, table.columns, expect=backwards)
    assert list(read.arrays) == list(backwards) and read.arrays["X7"][0] == 7
    assert len(places) > 30 and places[1:] == sorted(places[1:])  # The footer comes first.
