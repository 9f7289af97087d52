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

from sklearn.datasets import load_digits

from app.cli import fitting
from app.cli.session import connected
from app.cli.terminal import say
from lowfold.client import Client, Unavailable
from lowfold.errors import LowfoldError

N_SHOWN = 5


def run_demo() -> None:
    say("Starting Lowfold with one worker")
    with (
        tempfile.TemporaryDirectory(prefix="lowfold-demo-") as name,
        _service(Path(name)) as address,
        connected(*address) as client,
    ):
        digits = load_digits(as_frame=True).frame.rename(columns={"target": "digit"})
        fresh, known = digits[-N_SHOWN:], digits[:-N_SHOWN]
        known.to_csv(table := Path(name, "digits.csv"), index=False)
        spec = {"task": "classification", "target": "digit"}
        fitting.finish(job := fitting.submit(client, table, spec, {}))

        say(f"{N_SHOWN} images that the model has not seen:")
        for row in job.model.predict(fresh, keep=["digit"]).to_dict("records"):
            probability = row[f"probability.{row['label']}"]
            say(f"  true {row['digit']}, predicted {row['label']} ({probability:.1%})")
    say("Stopped. `lowfold serve` starts a service that keeps its data.")


@contextmanager
def _service(folder: Path) -> Iterator[tuple[str, str]]:
    """Yield the URL and the key of a service that answers."""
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
        with Client(url := f"http://127.0.0.1:{port}", key) as client:
            while True:
                try:
                    client.health()
                    break
                except Unavailable:
                    if server.poll() is not None:
                        raise LowfoldError("demo_failed", log.read_text()) from None
                    time.sleep(0.2)
        yield url, key
    finally:
        server.terminate()
        server.wait()
