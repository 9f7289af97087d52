import gzip
import subprocess
import sys

import pytest

from app.tables.isolation import read_file, read_file_to_parquet
from app.tables.limits import Limits
from app.tables.options import ReadOptions
from app.tables.stored import read_stored
from lowfold.errors import DiskFull, InvalidInput, TooLarge


@pytest.fixture
def upload(tmp_path):
    path = tmp_path / "upload"
    path.write_text(",id,fat\n0,007,1.5\n1,008,NA\n")
    return path


def test_both_ways_of_reading_a_file_agree(upload, tmp_path):
    table = read_file(upload, ReadOptions(), Limits())
    summary = read_file_to_parquet(upload, tmp_path / "stored", ReadOptions(), Limits())
    assert (summary.columns, summary.n_rows, summary.warnings) == (table.columns, 2, table.warnings)
    assert summary.columns[0].row_numbers and summary.warnings
    assert read_stored(tmp_path / "stored", summary.columns).rows() == table.rows()


def test_a_users_own_app_folder_does_not_shadow_the_reader(upload, tmp_path, monkeypatch):
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "__init__.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    table = read_file(upload, ReadOptions(), Limits(), expect={"fat": "number"}, keep=["id"])
    assert table.rows() == [{"fat": 1.5, "id": "007"}, {"fat": None, "id": "008"}]


def test_errors_keep_their_kind_and_leave_nothing_behind(upload, tmp_path):
    with pytest.raises(InvalidInput, match='"protein"'):
        read_file(upload, ReadOptions(), Limits(), expect={"protein": "number"})
    with pytest.raises(TooLarge):
        read_file_to_parquet(upload, tmp_path / "stored", ReadOptions(), Limits(max_cells=2))
    assert not (tmp_path / "stored").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has a device that is always full.")
def test_a_full_disk_is_not_blamed_on_the_file(upload):
    with pytest.raises(DiskFull, match="TMPDIR"):
        read_file_to_parquet(upload, "/dev/full", ReadOptions(), Limits())


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the memory limit.")
def test_a_small_file_cannot_take_more_than_the_memory_limit(upload):
    upload.write_bytes(gzip.compress(b'[{"a":[' + b"[]," * 10_000_000 + b"[]]}]", 1))
    with pytest.raises(TooLarge) as caught:
        read_file(upload, ReadOptions(), Limits(max_memory_bytes=300 << 20))
    assert caught.value.code == "reader_out_of_memory"


def test_the_reader_imports_no_more_than_it_needs():
    script = (
        "import sys, app.tables.columns; print('pyarrow' in sys.modules);"
        "import app.tables.process; print('pandas' in sys.modules);"
        "import app.tables.frames, app.tables.isolation, app.tables.stored;"
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"False"] * 3
