"""`lowfold demo`: start a throwaway service, and teach it handwritten digits over HTTP."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
from sklearn.datasets import load_digits

from app.client.api import Client
from app.client.fitting import fit
from app.client.terminal import say
from lowfold.errors import LowfoldError

N_SHOWN = 5


def run_demo() -> None:
    say("Starting Lowfold with one worker")
    with (
        tempfile.TemporaryDirectory(prefix="lowfold-demo-") as name,
        _service(Path(name)) as client,
    ):
        digits = load_digits(as_frame=True).frame.rename(columns={"target": "digit"})
        fresh, known = digits[-N_SHOWN:], digits[:-N_SHOWN]
        known.to_csv(table := Path(name, "digits.csv"), index=False)
        job = fit(client, table, {"target": "digit"}, httpx.QueryParams())

        route = f"/v1/models/{job['model_id']}/predict?keep=digit"
        answer = client.call("POST", route, json={"rows": fresh.to_dict("records")})
        say(f"{N_SHOWN} images that the model has not seen:")
        for row in answer["predictions"]:
            chance = max(row["probabilities"].values())
            say(f"  true {row['digit']}, predicted {row['label']} ({chance:.1%})")
    say("Stopped. `lowfold serve` starts a service that keeps its data.")


@contextmanager
def _service(folder: Path) -> Iterator[Client]:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    key = secrets.token_urlsafe()
    # Without the user's settings, so that the demo cannot write to their real database.
    environment = {k: v for k, v in os.environ.items() if not k.upper().startswith("LOWFOLD_")}
    environment |= {"LOWFOLD_API_KEY": key, "LOWFOLD_DATA_DIR": str(folder)}
    command = [sys.executable, "-P", "-m", "app.cli", "serve", "--port", str(port)]
    log = folder / "serve.log"
    with log.open("wb") as output:
        server = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        client = Client(f"http://127.0.0.1:{port}", key)
        while True:
            try:
                client.call("GET", "/healthz")
                break
            except LowfoldError:
                if server.poll() is not None:
                    raise LowfoldError("demo_failed", log.read_text()) from None
                time.sleep(0.2)
        yield client
    finally:
        server.terminate()
        server.wait()
