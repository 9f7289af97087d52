"""Number each workspace's jobs, and give them and their models default titles."""

from collections import Counter

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def _table(name: str, *columns: str, **documents: type[sa.JSON]) -> sa.TableClause:
    typed = (sa.column(column, kind) for column, kind in documents.items())
    return sa.table(name, sa.column("id"), *map(sa.column, columns), *typed)


_TITLED = ("workspace_id", "task", "dataset_id", "default_title")
JOBS = _table("jobs", *_TITLED, spec=sa.JSON)
MODELS = _table("models", *_TITLED, "job_id", card=sa.JSON)
DATASETS = _table("datasets", "name")
WORKSPACES = _table("workspaces", "n_jobs")


def upgrade() -> None:
    op.add_column(
        "workspaces", sa.Column("n_jobs", sa.BigInteger, nullable=False, server_default="0")
    )
    for table in ("jobs", "models"):
        op.add_column(table, sa.Column("default_title", sa.Text))
    connection = op.get_bind()
    runs = sa.union(
        sa.select(JOBS.c.id, JOBS.c.workspace_id, JOBS.c.task, JOBS.c.dataset_id),
        sa.select(MODELS.c.job_id, MODELS.c.workspace_id, MODELS.c.task, MODELS.c.dataset_id),
    )
    names = dict(connection.execute(sa.select(DATASETS.c.id, DATASETS.c.name)).all())
    made = dict(connection.execute(sa.select(MODELS.c.job_id, MODELS.c.id)).all())
    n_jobs: Counter[str] = Counter()
    for job_id, workspace_id, task, dataset_id in sorted(connection.execute(runs)):
        from app.jobs.titles import default_title  # It imports torch, which a new database spares.

        job, model = JOBS.c.id == job_id, MODELS.c.id == made.get(job_id)
        spec = connection.scalar(sa.select(JOBS.c.spec).where(job))
        if spec is None:  # The job was deleted, and its model knows only the targets.
            card = connection.execute(sa.select(MODELS.c.card).where(model)).scalar_one()
            spec = {"target": [column["name"] for column in card["targets"]]}
        n_jobs[workspace_id] += 1
        title = default_title(n_jobs[workspace_id], task, spec, names.get(dataset_id))
        connection.execute(JOBS.update().where(job).values(default_title=title))
        connection.execute(MODELS.update().where(model).values(default_title=title))
    for workspace_id, count in n_jobs.items():
        workspace = WORKSPACES.c.id == workspace_id
        connection.execute(WORKSPACES.update().where(workspace).values(n_jobs=count))
