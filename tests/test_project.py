"""The README, the manual, the layout and the wheel keep their promises."""

import graphlib
import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import grimp
import pytest

from app.settings import Settings

ROOT = Path(__file__).parents[1]
PACKAGES = ("lowfold", "app", "workers", "migrations")


@pytest.mark.parametrize("service", ["sqlite"], indirect=True)
def test_the_readmes_walk_through_runs(service, curl, tmp_path):
    section = (ROOT / "README.md").read_text().split("## Use it with curl")[1].split("\n## ")[0]
    script = "\n".join(re.findall(r"```bash\n(.*?)```", section, re.DOTALL))
    script = script.replace(".venv/bin/python", sys.executable)
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=tmp_path,
        env=service.env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    predictions = json.loads(done.stdout.splitlines()[-1])["predictions"]
    assert [row["label"] for row in predictions] == [row["target"] for row in predictions]


def test_every_setting_is_documented():
    documented = set(re.findall(r"\| `LOWFOLD_(\w+)`", (ROOT / "docs/settings.md").read_text()))
    assert documented == {name.upper() for name in Settings.model_fields}


def test_no_module_of_the_service_imports_itself_by_any_route():
    """The import contracts compare siblings, and so miss a circle through an `__init__.py`."""
    graph = grimp.build_graph("app", "workers", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())  # It raises at a circle.
    assert order.index("app.tables.table") < order.index("app.main")


def test_the_wheel_holds_the_four_packages_and_the_command(tmp_path):
    for name in (*PACKAGES, "tests"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)

    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        shipped = {name for name in wheel.namelist() if ".dist-info/" not in name}
        entry_points = next(n for n in wheel.namelist() if n.endswith("entry_points.txt"))
        assert b"lowfold = app.cli:main" in wheel.read(entry_points)
    sources = [path for name in PACKAGES for path in (tmp_path / name).rglob("*") if path.is_file()]
    assert shipped == {path.relative_to(tmp_path).as_posix() for path in sources}
    assert "migrations/versions/0001_first_tables.py" in shipped
