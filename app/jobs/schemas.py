"""Jobs as the API shows them."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel

from app.db.records import JsonObject
from app.jobs.records import Status
from app.tasks.contract import Spec
from app.tasks.registry import TASKS
from app.web.bodies import parse
from app.web.openapi import DocumentedAs
from app.web.paging import RecordSchema
from lowfold.errors import InvalidInput, Notice


class JobError(RecordSchema):
    """Why a job failed."""

    code: str
    """A stable name for the cause."""
    detail: str
    """The cause and its remedy, in plain words."""


class Job(RecordSchema):
    """One run of a task. Once it has ended, only its name can change."""

    id: str
    """The job's id."""
    name: str | None
    """The name that it was given, if any."""
    title: str
    """What to show: its `name`, or else its number in the workspace with what was asked."""
    task: str
    """What it does."""
    status: Status
    """Where it stands. The last three are final."""
    progress: float
    """The share of this attempt that is done, from 0 to 1."""
    stage: str
    """What it is doing, or waiting for."""
    attempt: int
    """How many times a worker has taken it."""
    spec: Annotated[JsonObject, DocumentedAs(task.spec for task in TASKS.values())]
    """What was asked, with every default filled in."""
    result: Annotated[JsonObject, DocumentedAs(task.result for task in TASKS.values())] | None
    """What it found, once it has succeeded."""
    model_id: str | None
    """The model that it made, if it makes one."""
    warnings: list[Notice]
    """What to know before trusting the result."""
    error: JobError | None
    """Why it failed, if it did."""
    created_at: datetime
    """When it was accepted."""
    started_at: datetime | None
    """When its latest attempt began."""
    finished_at: datetime | None
    """When it ended."""


class _TaskChoice(BaseModel):
    task: str


def parse_spec(body: bytes) -> Spec:
    """Read a spec by its own task's schema, so that errors name its fields and no others'."""
    name = parse(_TaskChoice, body).task
    if name not in TASKS:
        raise InvalidInput(
            "unknown_task", f'There is no task "{name[:80]}". Choose from: {", ".join(TASKS)}.'
        )
    spec: Spec = parse(TASKS[name].spec, body)
    return spec


def spec_content() -> dict[str, Any]:
    """Describe a submitted spec for OpenAPI. `Job.spec` puts the schemas in the document."""
    places = {name: f"#/components/schemas/{task.spec.__name__}" for name, task in TASKS.items()}
    schema = {
        "oneOf": [{"$ref": place} for place in places.values()],
        "discriminator": {"propertyName": "task", "mapping": places},
    }
    examples = {name: {"value": dict(task.example)} for name, task in TASKS.items()}
    return {"application/json": {"schema": schema, "examples": examples}}
