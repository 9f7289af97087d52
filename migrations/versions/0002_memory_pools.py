"""Workers say whose memory they use, so that those of one machine share it."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("workers", sa.Column("memory_pools", sa.JSON))
