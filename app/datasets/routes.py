"""`/v1/datasets`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from app.auth.access import Readable, Writable, creation_of
from app.datasets import service
from app.datasets.records import DatasetRecord
from app.datasets.rows import Rows, WantedRows
from app.datasets.schemas import MAX_NAME_LENGTH, Dataset, SyntheticRequest, UploadOptions
from app.tables.columns import ColumnType
from app.tables.isolation import read_file_to_parquet
from app.tables.limits import Limits
from app.tables.table import Summary
from app.web.bodies import IdempotencyKey, parse, receive_file, receive_json
from app.web.downloads import TABLE_FORMATS
from app.web.large_work import SMALL_COLUMNS, hand_over_if, hand_over_if_wide
from app.web.node import Node, ThisNode
from app.web.openapi import FILE_BODY, request_body
from app.web.paging import After, Brief, Page, PageSize, page_of
from lowfold.frames.lengths import Padded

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


def _dataset(workspace_id: Readable, node: ThisNode, dataset_id: str) -> DatasetRecord:
    hand_over_if_wide(node.db, DatasetRecord, workspace_id, dataset_id)
    return service.get(node.db, workspace_id, dataset_id)


ThisDataset = Annotated[DatasetRecord, Depends(_dataset)]


@router.post("", status_code=201, openapi_extra=request_body(FILE_BODY))
async def upload_dataset(
    _: Writable,
    node: ThisNode,
    request: Request,
    response: Response,
    options: Annotated[UploadOptions, Query()],
    key: IdempotencyKey = None,
) -> Dataset:
    """Store a table. The body is the file itself, or a form with a `file`."""
    return await store_upload(node, request, response, options, key)


async def store_upload(
    node: Node,
    request: Request,
    response: Response,
    options: UploadOptions,
    key: str | None,
    *,
    expect: Mapping[str, ColumnType] | None = None,
    keep: Sequence[str] = (),
    padded: Padded = (),
) -> Dataset:
    """Store the request's file: every column, or those that a model expects and those to keep."""
    async with receive_file(request, node.settings) as upload:

        def store(limits: Limits) -> Dataset:
            def read(parquet: Path) -> Summary:
                reading, name = options.for_reader(), upload.filename
                return read_file_to_parquet(
                    upload.path,
                    parquet,
                    reading,
                    limits,
                    filename=name,
                    expect=expect,
                    keep=keep,
                    padded=padded,
                )

            contents = upload.digest() if key else ""
            dataset = service.create(
                node.db,
                creation_of(request.url.path, key, contents + options.model_dump_json()),
                read,
                options.name or (upload.filename or "")[:MAX_NAME_LENGTH] or None,
                scratch=upload.path.parent,
            )
            return Dataset.model_validate(dataset)

        dataset = await node.read_upload(upload, store)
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
    _: Writable,
    node: ThisNode,
    request: Request,
    response: Response,
    key: IdempotencyKey = None,
) -> Dataset:
    """Draw a table from a problem whose truth is known. Jobs on it report their true error."""
    asked = parse(SyntheticRequest, await receive_json(request, node.settings))
    hand_over_if(asked.ambient_dim > SMALL_COLUMNS)
    asked.check(node.limits, node.settings.max_synthetic_cells)
    creation = creation_of(f"{router.prefix}/synthetic", key, asked.model_dump_json())
    name, synthetic = asked.name or asked.problem, asked.model_dump(exclude={"name"})
    dataset = await node.on_file_pool(
        lambda: service.create(node.db, creation, asked.write, name, synthetic),
        asked.n_rows * asked.ambient_dim,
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
def get_dataset(dataset: ThisDataset) -> Dataset:
    """Show a data set's size and columns."""
    return Dataset.model_validate(dataset)


@router.get("/{dataset_id}/rows", response_model=Rows, responses=TABLE_FORMATS)
async def get_rows(dataset: ThisDataset, node: ThisNode, rows: WantedRows) -> Response:
    """Return a page of rows, or by `Accept` all of them as CSV or Parquet."""
    return await rows.answer(node, service.stored(dataset))


@router.delete("/{dataset_id}", status_code=204)
def delete_dataset(workspace_id: Writable, node: ThisNode, dataset_id: str) -> None:
    """Delete a data set that no active job uses. Its models stay."""
    hand_over_if_wide(node.db, DatasetRecord, workspace_id, dataset_id)
    service.delete(node.db, workspace_id, dataset_id, node.check_deletion)
