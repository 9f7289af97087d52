"""The body with which a job or a model is renamed."""

from fastapi import Request
from pydantic import Field

from app.tasks.contract import LONGEST_NAME, Schema
from app.web.bodies import parse, receive_json
from app.web.downloads import JSON
from app.web.node import Node
from app.web.openapi import request_body


class Renaming(Schema):
    """A new name."""

    name: str | None = Field(max_length=LONGEST_NAME)
    """Null or blank takes the name away, which brings the default `title` back."""


RENAMING_BODY = request_body(
    {JSON: {"schema": Renaming.model_json_schema(), "example": {"name": "Churn, March"}}}
)


async def receive_name(request: Request, node: Node) -> str | None:
    name = parse(Renaming, await receive_json(request, node.settings)).name
    return (name or "").strip() or None
