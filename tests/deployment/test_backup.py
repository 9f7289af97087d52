"""The manual's own commands back up a running service, and restore it elsewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

from fastapi.testclient import TestClient

from app.main import create_app
from app.settings import Settings
from tests import stack
from tests.calls import ok, sample

MANUAL = Path(__file__).parents[2] / "docs/operations.md"


def run_manual(heading, folder, programs, **variables):
    section = MANUAL.read_text().split(f"### {heading}\n")[1]
    script = re.search(r"```bash\n(.*?)```", section, re.DOTALL)[1]
    path = os.pathsep.join([str(Path(programs).parent), os.environ["PATH"]])
    env = stack.environment(PATH=path, **variables)
    subprocess.run(["bash", "-euc", script], cwd=folder, env=env, check=True)


def test_a_restored_service_has_the_same_keys_data_and_predictions(
    service, owner, regression, tmp_path, request
):
    restored = None
    if url := service.env.get("LOWFOLD_DATABASE_URL"):
        restored = request.getfixturevalue("new_postgres_database")()
        urls = {"LOWFOLD_DATABASE_URL": url, "NEW_DATABASE_URL": restored}
        run_manual("Postgres", tmp_path, stack.program("pg_dump"), **urls)
    else:
        (tmp_path / "lowfold-data").symlink_to(service.env["LOWFOLD_DATA_DIR"])
        run_manual("The embedded default", tmp_path, sys.executable)

    def answers(client):
        rows = {"rows": sample(20, seed=1).to_dict("records")}
        return (
            ok(client.post(f"/v1/models/{regression['model_id']}/predict", json=rows)),
            ok(client.get(f"/v1/jobs/{regression['id']}")),
            ok(client.get(f"/v1/jobs/{regression['id']}/predictions")),
            ok(client.get(f"/v1/datasets/{regression['spec']['dataset_id']}/rows")),
        )

    app = create_app(Settings(data_dir=tmp_path / "restored", database_url=restored))
    with TestClient(app, headers={"Authorization": owner.headers["Authorization"]}) as client:
        assert answers(client) == answers(owner)
