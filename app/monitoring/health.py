"""Probes for load balancers and service managers. They need no key."""

from typing import Literal

from fastapi import APIRouter
from sqlalchemy import select

from app.db.disk import require_temporary_room
from app.db.errors import OUTAGES, DependencyDown, explain
from app.db.records import Workspace
from app.jobs.routes import ThisBroker
from app.tasks.contract import Schema
from app.web.node import ThisNode

router = APIRouter(tags=["Health"])


class Health(Schema):
    """The answer of a probe that passed."""

    status: Literal["ok"] = "ok"
    """Always `ok`: a probe that fails is a 503."""


@router.get("/healthz")
async def check_liveness() -> Health:
    """Say that the process is answering."""
    return Health()


@router.get("/readyz")
def check_readiness(node: ThisNode, broker: ThisBroker) -> Health:
    """Say whether the database and the broker work, and the disks have room."""
    try:
        with node.db.read() as session:
            session.execute(select(Workspace.id).limit(1))
        node.db.require_room()
        require_temporary_room()
    except OUTAGES as outage:  # A probe fails with a 503, whatever the cause.
        error = explain(outage)
        raise DependencyDown(error.code, error.detail) from None
    broker.require_working()
    return Health()
