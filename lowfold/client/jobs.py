"""A job on a service."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from lowfold.client import notebook
from lowfold.client.connection import Call, Json, notices
from lowfold.client.datasets import RemoteDataset
from lowfold.client.files import FilePath
from lowfold.client.models import RemoteModel
from lowfold.client.remote import TitledResource
from lowfold.client.waiting import require_success, wait_for_success
from lowfold.errors import Conflict, LowfoldError, NotFound, Notice

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class JobEvent:
    """Something that happened to a job."""

    kind: str
    """`snapshot`, `status`, `progress` or `point`."""
    data: Json


class RemoteJob(TitledResource):
    """One run of a task, as it stood when it was last heard of."""

    _KIND = "jobs"

    task: str
    status: str
    progress: float
    stage: str
    attempt: int
    spec: Json
    result: Json | None
    model_id: str | None
    error: Json | None
    started_at: str | None
    finished_at: str | None

    _findings: Json | None = None
    _model: RemoteModel | None = None

    def __repr__(self) -> str:
        state = self.status if self.finished_at else f"{self.status}, {self.progress:.0%}"
        return self._describe(f"{self.task}, {state}")

    def _repr_html_(self) -> str:
        if self.status != "succeeded":
            return notebook.job_html(repr(self), self.error["detail"] if self.error else self.stage)
        try:
            plots = {plot["name"]: self.plot(plot["name"]) for plot in self.findings["plots"]}
        except LowfoldError as error:
            return notebook.job_html(repr(self), error.detail)
        return notebook.findings_html(repr(self), self.findings, self.warnings, plots)

    @property
    def warnings(self) -> list[Notice]:
        """What to know before trusting the result."""
        return notices(self.fields["warnings"])

    @property
    def findings(self) -> Json:
        """What it found, for people: `summary`, `figures`, `tables` and `plots`."""
        if self._findings is None:
            self._findings = self._connection.json(Call("GET", self._route("findings")))
        return self._findings

    @property
    def summary(self) -> str:
        """A few sentences on what it found, and how sure that is."""
        return " ".join(self.findings["summary"])

    @property
    def model(self) -> RemoteModel:
        """The model that it made."""
        if self.finished_at is None and self.refresh().finished_at is None:
            raise Conflict("job_active", f"The job is {self.status}. Call its `wait` first.")
        require_success(self.fields)
        if self.model_id is None:
            raise NotFound("no_model", f"A {self.task} job makes no model. Read its `result`.")
        if self._model is None:
            self._model = RemoteModel.fetch(self._connection, self.model_id)
        return self._model

    @property
    def dataset(self) -> RemoteDataset:
        """The data set that it read."""
        return RemoteDataset.fetch(self._connection, self.spec["dataset_id"])

    def refresh(self) -> Self:
        """Bring its fields up to date."""
        self.fields = self._connection.json(Call("GET", self._route()))
        return self

    def rename(self, name: str | None) -> Self:
        """Name it, and its model unless that has another name. None takes the name away."""
        self._model = None
        return super().rename(name)

    def wait(self, *, timeout: float | None = None, cancel_on_interrupt: bool = False) -> Self:
        """Wait for it to succeed, with a progress bar, and raise its warnings.

        Raises `JobFailed` if it ends otherwise. It goes on after a `TimeoutError` or Ctrl-C.
        """
        wait_for_success(
            self._connection, self.fields, timeout, cancel_on_interrupt=cancel_on_interrupt
        )
        return self

    def watch(self) -> Iterator[JobEvent]:
        """Yield its events until it ends.

        A broken stream is resumed with a new `snapshot`, and no `point` comes twice.
        """
        n_yielded: Counter[int] = Counter()
        n_received: Counter[int] = Counter()
        for kind, data in self._connection.events(self._route("events")):
            if kind == "snapshot":
                n_received.clear()
            if kind == "point":
                n_received[attempt := data["attempt"]] += 1
                if n_received[attempt] <= n_yielded[attempt]:
                    continue
                n_yielded[attempt] += 1
            elif kind in ("snapshot", "status", "progress"):
                self.fields = self.fields | data
            yield JobEvent(kind, data)
            if kind == "status" and data["finished_at"]:
                return

    def cancel(self) -> None:
        """Stop it, if it is queued or running. Nothing that it made is kept."""
        self.fields = self._connection.json(Call("POST", self._route("cancel")))

    def held_out(self, *, limit: int | None = None, after: int = 0) -> "pd.DataFrame":
        """Return the predictions for rows that were held out. `row` counts rows from 1."""
        query = {"limit": limit, "after": after}
        return self._frame(Call("GET", self._route("predictions"), query))

    def plot(self, name: str) -> str:
        """Return one of the plots in `findings` as SVG."""
        return self._connection.text(self._route("plots", f"{name}.svg"))

    def download_report(self, path: FilePath) -> None:
        """Save the findings, plots and details as one HTML file."""
        self._save(Call("GET", self._route("report")), path)
