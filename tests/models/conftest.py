import pytest
from fastapi.testclient import TestClient

from app.db.migrate import migrate
from app.main import create_app
from app.settings import Settings
from tests.library.serving.models import database_bytes

MOST_CELLS = 100_000


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """A client of a service that holds the models that 0.1.0 stored."""
    from tests.formats.record import KEY  # It imports `tests.calls`, which pytest must rewrite.

    folder = tmp_path_factory.mktemp("answers")
    (folder / "lowfold.db").write_bytes(database_bytes())
    app = create_app(Settings(data_dir=folder, max_request_cells=MOST_CELLS))
    migrate(app.state.node.db)
    with TestClient(app, headers={"Authorization": f"Bearer {KEY}"}) as client:
        yield client
