"""`/v1/datasets`."""

import hashlib
from pathlib import Path
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response

from app.auth.access import Readable, Writable
from app.datasets import service
from app.datasets.records import DatasetRecord
from app.datasets.rows import Rows, WantedRows
from app.datasets.schemas import MAX_NAME_LENGTH, Dataset, SyntheticRequest, UploadOptions
from app.db.idempotency import Creation
from app.tables.isolation import read_file_to_parquet
from app.tables.table import Summary
from app.web.bodies import IdempotencyKey, parse, receive_file, receive_json
from app.web.downloads import TABLE_FORMATS
from app.web.node import ThisNode
from app.web.openapi import FILE_BODY, request_body
from app.web.paging import After, Brief, Page, PageSize, page_of

router = APIRouter(prefix="/v1/datasets", tags=["Data sets"])

_EXAMPLES = {
    problem: {
        "summary": f"For the example of {tasks}",
        "value": {"problem": problem, "n_rows": 2000, "ambient_dim": 100, **fields},
    }
    for problem, tasks, fields in (
        ("torus", "regression, geometry or distribution", {}),
        ("two_class", "classification", {}),
        ("circle", "construction", {"noise": 0}),
        ("bandit", "policy or policy_evaluation", {}),
    )
}


@router.post("", status_code=201, openapi_extra=request_body(FILE_BODY))
async def upload_dataset(
    workspace_id: Writable,
    node: ThisNode,
    request: Request,
    response: Response,
    options: Annotated[UploadOptions, Query()],
    key: IdempotencyKey = None,
) -> Dataset:
    """Store a table. The body is the file itself, or a form with a `file`."""
    async with receive_file(request, node.settings) as upload:

        def read(parquet: Path) -> Summary:
            return read_file_to_parquet(
                upload.path, parquet, options.for_reader(), node.limits, filename=upload.filename
            )

        def store() -> Dataset:
            contents = upload.digest() if key else ""
            fingerprint = hashlib.sha256(f"{contents}{options.model_dump_json()}".encode())
            dataset = service.create(
                node.db,
                Creation(workspace_id, router.prefix, key, fingerprint.hexdigest()),
                read,
                options.name or (upload.filename or "")[:MAX_NAME_LENGTH] or None,
            )
            return Dataset.model_validate(dataset)

        dataset = await node.on_file_pool(store)
    response.headers["Location"] = f"{router.prefix}/{dataset.id}"
    return dataset


@router.post(
    "/synthetic",
    status_code=201,
    openapi_extra=request_body(
        {
            "application/json": {
                "schema": SyntheticRequest.model_json_schema(),
                "examples": _EXAMPLES,
            }
        }
    ),
)
async def generate_dataset(
    workspace_id: Writable,
    node: ThisNode,
    request: Request,
    response: Response,
    key: IdempotencyKey = None,
) -> Dataset:
    """Draw a table from a problem whose truth is known. Jobs on it report their true error."""
    asked = parse(SyntheticRequest, await receive_json(request, node.settings))
    asked.check(node.limits, node.settings.max_synthetic_cells)
    fingerprint = hashlib.sha256(asked.model_dump_json().encode()).hexdigest()
    creation = Creation(workspace_id, f"{router.prefix}/synthetic", key, fingerprint)
    name, synthetic = asked.name or asked.problem, asked.model_dump(exclude={"name"})
    dataset = await node.on_file_pool(
        lambda: service.create(node.db, creation, asked.write, name, synthetic)
    )
    response.headers["Location"] = f"{router.prefix}/{dataset.id}"
    return Dataset.model_validate(dataset)


@router.get("")
def list_datasets(
    workspace_id: Readable,
    node: ThisNode,
    limit: PageSize = 50,
    after: After = None,
    name: Annotated[str | None, Query(description="Only those with this name.")] = None,
    brief: Brief = False,
) -> Page[Dataset]:
    """List the workspace's data sets, newest first."""
    to_item, filters = Dataset.model_validate, {"name": name}
    with node.db.read() as session:
        return page_of(session, DatasetRecord, workspace_id, limit, after, to_item, filters, brief)


@router.get("/{dataset_id}")
def get_dataset(workspace_id: Readable, node: ThisNode, dataset_id: str) -> Dataset:
    """Show a data set's size and columns."""
    return Dataset.model_validate(service.get(node.db, workspace_id, dataset_id))


@router.get("/{dataset_id}/rows", response_model=Rows, responses=TABLE_FORMATS)
async def get_rows(
    workspace_id: Readable, node: ThisNode, dataset_id: str, rows: WantedRows
) -> Response:
    """Return a page of rows, or by `Accept` all of them as CSV or Parquet."""
    dataset = await to_thread.run_sync(service.get, node.db, workspace_id, dataset_id)
    return await rows.answer(node, service.stored(dataset))


@router.delete("/{dataset_id}", status_code=204)
def delete_dataset(workspace_id: Writable, node: ThisNode, dataset_id: str) -> None:
    """Delete a data set that no active job uses. Its models stay."""
    service.delete(node.db, workspace_id, dataset_id, node.check_deletion)
