"""Generate a client from `openapi.json`, and upload, fit and predict through it.

openapi-python-client needs older versions of httpx and typer than Lowfold's, so install it apart:

    python -m venv /tmp/generator && /tmp/generator/bin/pip install openapi-python-client
    python -m benchmarks.generated_client /tmp/generator/bin/openapi-python-client
"""

import argparse
import io
import os
import random
import subprocess
import tempfile
from pathlib import Path


def generate(program: Path, url: str, folder: Path) -> None:
    # The generator formats what it writes with the ruff that is installed beside it.
    env = os.environ | {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}
    command = [program, "generate", "--url", f"{url}/openapi.json", "--meta", "none"]
    subprocess.run([*command, "--output-path", folder / "lowfold_client"], env=env, check=True)


def use() -> None:
    """Run in the generator's environment, which has what the client imports and no Lowfold."""
    from lowfold_client import AuthenticatedClient, models
    from lowfold_client.api.data_sets import upload_dataset
    from lowfold_client.api.jobs import get_job, submit_job
    from lowfold_client.api.models import get_onnx, predict
    from lowfold_client.types import File

    client = AuthenticatedClient(os.environ["LOWFOLD_URL"], token=os.environ["LOWFOLD_API_KEY"])
    points = [(random.uniform(-1, 1), random.uniform(-1, 1)) for _ in range(300)]
    lines = [f"{x1},{x2},{2 * x1 - x2},{'right' if x1 > 0 else 'left'}" for x1, x2 in points]
    table = File(io.BytesIO("\n".join(["x1,x2,y,side", *lines]).encode()), "table.csv")
    dataset = upload_dataset.sync(client=client, body=models.UploadDatasetFilesBody(table))
    rows = models.RowSource.from_dict({"rows": [{"x1": 0.5, "x2": 0.25}]})
    for task, target in (("regression", "y"), ("classification", "side")):
        spec, effort, result, prediction = (
            getattr(models, task.title() + part)
            for part in ("Spec", "SpecEffort", "Result", "Prediction")
        )
        body = spec(task, dataset.id, target, features=["x1", "x2"], effort=effort.FAST)
        job = submit_job.sync(client=client, body=body)
        while job.finished_at is None:
            job = get_job.sync(job.id, client=client, prefer="wait=60")
        assert isinstance(job.result, result), job
        (answer,) = predict.sync(job.model_id, client=client, body=rows).predictions
        assert isinstance(answer, prediction), answer
        assert answer.label == "right" if target == "side" else abs(answer.value - 0.75) < 0.05
        assert get_onnx.sync(job.model_id, client=client).payload.read()
        print(answer)
    assert get_job.sync("absent", client=client).code == "not_found"


def main() -> None:
    from tests import stack

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("generator", type=Path, help="The path of openapi-python-client.")
    program = parser.parse_args().generator.absolute()
    with tempfile.TemporaryDirectory() as folder, stack.serve(Path(folder, "data")) as server:
        generate(program, server.url, Path(folder))
        script = "from benchmarks.generated_client import use; use()"
        env = server.env | {"PYTHONPATH": folder}
        subprocess.run([program.with_name("python"), "-c", script], env=env, check=True)


if __name__ == "__main__":
    main()
