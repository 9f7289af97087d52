"""Calls to a Lowfold service, with progress shown on standard error."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import httpx
from rich.progress import Progress

from app.client.errors import JobFailed, Refused, Unavailable, for_status
from app.client.terminal import console, printable, progress_bar, say, warn

Json = dict[str, Any]

PATIENCE_SECONDS = 60
"""How long to wait for a service that went away during a job. A restart takes far less."""


class Client:
    """Raises a `ClientError` for whatever the service refuses, and when it cannot be reached."""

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

    def download(self, sink: IO[bytes], method: str, path: str, **options: Any) -> None:
        """Write the answer to `sink`, and show its warnings."""
        with self._stream(method, path, **options) as response:
            sink.writelines(response.iter_bytes())
            warn(json.loads(response.headers.get("Lowfold-Warnings", "[]")))

    def upload(self, path: Path, options: httpx.QueryParams) -> Json:
        with sending(path) as form:
            return self.call("POST", "/v1/datasets", params=options, files=form)

    def discard(self, dataset_id: str) -> None:
        """Delete a data set if that can be done. Failing to must not hide an earlier error."""
        with suppress(Refused, Unavailable):
            self.call("DELETE", f"/v1/datasets/{dataset_id}")

    def submit(self, spec: Mapping[str, Any]) -> Json:
        return self.call("POST", "/v1/jobs", json=spec)

    def finish(self, job: Json) -> Json:
        """Follow a job until it succeeds. Ctrl-C cancels it."""
        try:
            say(f"Job {job['id']}: {job['task']}")
            with progress_bar() as bar:
                bar.add_task("", total=1)
                while job["finished_at"] is None:
                    job = self._follow(job, bar)
        except KeyboardInterrupt:
            with suppress(Refused):  # It has just ended.
                self.call("POST", f"/v1/jobs/{job['id']}/cancel")
                say("Cancelled.")
            raise
        if job["status"] != "succeeded":
            raise JobFailed(job)
        return job

    def _follow(self, job: Json, bar: Progress) -> Json:
        """Return the job when it ends, or as it stands once a broken stream can be had again."""
        route, task = f"/v1/jobs/{job['id']}", bar.tasks[0]
        with suppress(Unavailable), self._stream("GET", f"{route}/events") as response:
            for line in response.iter_lines():
                event = json.loads(line[5:]) if line.startswith("data:") else {}
                if "stage" in event:
                    stage = printable(event["stage"])
                    if not console.is_terminal and stage != task.description:
                        say(f"{event['progress']:4.0%} {stage}")
                    bar.update(task.id, completed=event["progress"], description=stage)
                if event.get("finished_at"):
                    return event
        for _ in range(PATIENCE_SECONDS):
            time.sleep(1)
            with suppress(Unavailable):
                return self.call("GET", route)
        raise Unavailable(
            "unreachable", f"The service went away. The job is kept: look for it at {route}."
        )

    @contextmanager
    def _stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **options) as response:
                if response.headers.get("content-type") == "application/problem+json":
                    problem = json.loads(response.read())
                    raise for_status(response.status_code)(problem["code"], problem["detail"])
                if not response.is_success:  # From a proxy, or from some other service.
                    raise self._unreachable(f"{response.status_code} {response.reason_phrase}")
                yield response
        except httpx.HTTPError as error:
            raise self._unreachable(str(error)) from None
        except json.JSONDecodeError:
            raise self._unreachable("the answer is not JSON") from None

    def _unreachable(self, cause: str) -> Unavailable:
        return Unavailable(
            "unreachable",
            f"No answer from Lowfold at {self._http.base_url.copy_with(userinfo=b'')} ({cause}). "
            "Start it with `lowfold serve`, or set LOWFOLD_URL.",
        )


def model_route(model: str, call: str) -> str:
    return f"/v1/models/{quote(model, safe='')}/{call}"


@contextmanager
def sending(path: Path) -> Iterator[dict[str, Any]]:
    """Yield a form that holds the file, and show how much of it has been sent."""
    with progress_bar() as bar, bar.open(path, "rb", description="uploading") as file:
        yield {"file": (path.name, file)}
