"""Probes for load balancers and service managers. They need no key."""

from typing import Literal

from fastapi import APIRouter
from sqlalchemy import select

from app.db.errors import DependencyDown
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
    """Say whether the database and the broker can be reached."""
    with node.db.read() as session:
        session.execute(select(Workspace.id).limit(1))
    if not broker.is_reachable():
        raise DependencyDown(
            "broker_unavailable", "The broker cannot be reached. Jobs are accepted, and wait."
        )
    return Health()
