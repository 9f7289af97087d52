import pytest

from app.tables.assembly import Wanted
from app.tables.isolation import read_file
from app.tables.limits import Limits
from app.tables.options import ReadOptions
from app.tables.records import read_records
from app.tables.stored import read_for_model
from app.tables.writing import write_parquet

TEXT, ROW = "id,x,note\n7,0.5,a\n", {"id": 7, "x": 0.5, "note": "a"}


@pytest.mark.parametrize(("keep", "others"), [([], ["id", "note"]), (["ID"], ["note"])])
def test_every_source_names_the_columns_that_it_did_not_read(read, tmp_path, keep, others):
    expect, limits, whole = {"x": "number"}, Limits(), read(TEXT)
    (path := tmp_path / "rows.csv").write_text(TEXT)
    write_parquet(whole, stored := tmp_path / "rows.parquet")
    with stored.open("rb") as file:
        tables = [
            read_file(path, ReadOptions(), limits, expect=expect, keep=keep),
            read_records([ROW], limits, expect=expect, keep=keep),
            read_for_model(file, whole.columns, limits, Wanted(expect, keep)),
        ]
    assert [table.other_columns for table in tables] == [others] * 3
    assert whole.other_columns == []
