"""`/v1/aliases`."""

from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Path, Query, Request

from app.auth.access import Readable, Writable
from app.models import service
from app.models.records import AliasRecord
from app.models.schemas import Alias, AliasTarget
from app.web.bodies import parse, receive_json
from app.web.node import ThisNode
from app.web.openapi import request_body
from app.web.paging import After, Page, PageSize, page_of

router = APIRouter(prefix="/v1/aliases", tags=["Models"])

NewName = Annotated[
    str,
    Path(
        pattern="^[A-Za-z0-9][A-Za-z0-9._-]*$",
        max_length=100,
        description="Letters, digits, dots, dashes and underscores.",
    ),
]


@router.put(
    "/{name}",
    openapi_extra=request_body({"application/json": {"schema": AliasTarget.model_json_schema()}}),
)
async def set_alias(
    workspace_id: Writable, node: ThisNode, request: Request, name: NewName
) -> Alias:
    """Point a name at a model. Callers that use the name get that model from now on."""
    model_id = parse(AliasTarget, await receive_json(request, node.settings)).model_id
    alias = await to_thread.run_sync(service.set_alias, node.db, workspace_id, name, model_id)
    return Alias.model_validate(alias)


@router.get("")
def list_aliases(
    workspace_id: Readable,
    node: ThisNode,
    limit: PageSize = 50,
    after: After = None,
    model_id: Annotated[str | None, Query(description="Only those of this model.")] = None,
) -> Page[Alias]:
    """List the workspace's aliases, newest first."""
    to_item, filters = Alias.model_validate, {"model_id": model_id}
    with node.db.read() as session:
        return page_of(session, AliasRecord, workspace_id, limit, after, to_item, filters)


@router.get("/{name}")
def get_alias(workspace_id: Readable, node: ThisNode, name: str) -> Alias:
    """Show which model a name stands for."""
    with node.db.read() as session:
        return Alias.model_validate(service.find_alias(session, workspace_id, name))


@router.delete("/{name}", status_code=204)
def delete_alias(workspace_id: Writable, node: ThisNode, name: str) -> None:
    """Delete a name. Its model stays."""
    service.delete_alias(node.db, workspace_id, name)
