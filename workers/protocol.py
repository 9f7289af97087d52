"""The JSON lines that a supervisor and its job process exchange."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from app.jobs.products import Products
from lowfold.control import Progress


class Ready(BaseModel):
    """The process is warm, and waits for a claim on its standard input."""

    kind: Literal["ready"] = "ready"
    device: str


class Report(BaseModel):
    kind: Literal["report"] = "report"
    progress: Progress


class Staged(BaseModel):
    """A blob is written. Unless the job succeeds, the supervisor discards it."""

    kind: Literal["staged"] = "staged"
    blob_id: str


class Succeeded(BaseModel):
    kind: Literal["succeeded"] = "succeeded"
    products: Products


class Failed(BaseModel):
    """The job, or the process's start, failed in a way that trying again would not mend."""

    kind: Literal["failed"] = "failed"
    code: str
    detail: str
    reusable: bool = False


class Crashed(BaseModel):
    """The attempt ended for a cause that another may not meet."""

    kind: Literal["crashed"] = "crashed"
    cause: str
    code: str = "crashed"
    """The job's error, should this be its last attempt."""


Message = Ready | Report | Staged | Succeeded | Failed | Crashed
MESSAGE: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="kind")])

OUT_OF_MEMORY = Failed(
    code="out_of_memory",
    detail="The job ran out of memory. Use fewer rows or columns, or a worker with more memory.",
)
FILES_EXPIRED = Crashed(cause="it stalled until its staged files were swept")
