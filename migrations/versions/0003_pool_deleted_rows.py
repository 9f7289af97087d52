"""Take the rows of data sets that are already deleted out of their jobs' projections."""

import sqlalchemy as sa
from alembic import op

from app.jobs.deletion import PROJECTING_TASKS, without_rows

revision = "0003"
down_revision = "0002"

JOBS = sa.table(
    "jobs",
    sa.column("id"),
    sa.column("task"),
    sa.column("dataset_id"),
    sa.column("result", sa.JSON),
)
DATASETS = sa.table("datasets", sa.column("id"))


def upgrade() -> None:
    connection = op.get_bind()
    orphans = sa.select(JOBS.c.id).where(
        JOBS.c.task.in_(PROJECTING_TASKS), JOBS.c.dataset_id.not_in(sa.select(DATASETS.c.id))
    )
    for job_id in connection.scalars(orphans).all():
        if result := connection.scalar(sa.select(JOBS.c.result).where(JOBS.c.id == job_id)):
            connection.execute(
                JOBS.update().where(JOBS.c.id == job_id).values(result=without_rows(result))
            )
