"""Calls to a Lowfold service, with progress shown on standard error."""

import json
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import httpx
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from app.errors import LowfoldError

Json = dict[str, Any]

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class Client:
    """Raises `LowfoldError` for whatever the service refuses, and when it cannot be reached."""

    def __init__(self, url: str, key: str) -> None:
        # No limit on reading: the service answers an upload only when it has read the table.
        self._http = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"},
            timeout=httpx.Timeout(None, connect=10),
        )

    def call(self, method: str, path: str, **options: Any) -> Json:
        with self._stream(method, path, **options) as response:
            answer: Json = json.loads(response.read() or "{}")
        return answer

    def download(self, sink: IO[bytes], method: str, path: str, **options: Any) -> list[Json]:
        """Write the answer to `sink`, and return its warnings."""
        with self._stream(method, path, **options) as response:
            sink.writelines(response.iter_bytes())
            warnings: list[Json] = json.loads(response.headers.get("Lowfold-Warnings", "[]"))
        return warnings

    def upload(self, path: Path, options: httpx.QueryParams) -> Json:
        with sending(path) as form:
            return self.call("POST", "/v1/datasets", params=options, files=form)

    def run(self, spec: Mapping[str, Any]) -> Json:
        """Run a job until it succeeds. Ctrl-C cancels it."""
        headers = {"Idempotency-Key": str(uuid.uuid4())}
        job = self.call("POST", "/v1/jobs", json=spec, headers=headers)
        console.print(f"Job {job['id']}: {job['task']}")
        try:
            with _bar() as bar:
                while job["finished_at"] is None:  # A server that is stopping ends the stream.
                    job = self._follow(job, bar)
        except KeyboardInterrupt:
            self.call("POST", f"/v1/jobs/{job['id']}/cancel")
            console.print("Cancelled.")
            raise
        if job["status"] != "succeeded":
            error = job["error"] or {"code": "cancelled", "detail": "The job was cancelled."}
            raise LowfoldError(**error)
        return job

    def _follow(self, job: Json, bar: Progress) -> Json:
        task = bar.task_ids[0] if bar.task_ids else bar.add_task("", total=1)
        with self._stream("GET", f"/v1/jobs/{job['id']}/events") as response:
            for line in response.iter_lines():
                event = json.loads(line[5:]) if line.startswith("data:") else {}
                if "stage" in event:
                    if not console.is_terminal and event["stage"] != bar.tasks[0].description:
                        console.print(f"{event['progress']:4.0%} {event['stage']}")
                    bar.update(task, completed=event["progress"], description=event["stage"])
                if "status" in event:
                    job = event
        if job["finished_at"] is None:
            time.sleep(1)
        return job

    @contextmanager
    def _stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **options) as response:
                if response.headers.get("content-type") == "application/problem+json":
                    problem = json.loads(response.read())
                    raise LowfoldError(problem["code"], problem["detail"])
                yield response.raise_for_status()
        except httpx.HTTPError as error:
            raise LowfoldError(
                "unreachable",
                f"No answer from Lowfold at {self._http.base_url}: {error}. "
                "Start it with `lowfold serve`, or set LOWFOLD_URL.",
            ) from None


@contextmanager
def sending(path: Path) -> Iterator[dict[str, Any]]:
    """Yield a form that holds the file, and show how much of it has been sent."""
    with _bar() as bar, bar.open(path, "rb", description="uploading") as file:
        yield {"file": (path.name, file)}


def _bar() -> Progress:
    return Progress(
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    )
