"""A real worker whose jobs follow the script in their spec: `python -m tests.workers.scripted`.

Only the runner is replaced. So a job can misbehave on cue, a worker can claim a GPU that is not
there, and a job process starts without importing torch.
"""

import ctypes
import io
import logging
import sys
import time
from pathlib import Path

from app.db import blobs
from app.db.engine import Database
from app.jobs.products import Products, StagedModel
from app.jobs.records import JobRecord
from app.settings import Settings
from workers.protocol import Staged, Succeeded

MODULE = "tests.workers.scripted"


class Runner:
    def __init__(self, device, send):
        self.device, self._send, self._db = device, send, Database(Settings())
        self._kept = []
        if Settings().local_file("broken").exists():
            sys.exit(3)
        if device == "auto":  # As a GPU may that passes torch's checks.
            sys.exit(4)

    def run(self, job_id):
        with self._db.read() as session:
            job = session.get(JobRecord, job_id)
        files = [blobs.stage(self._db, job.workspace_id, io.BytesIO(b"x")) for _ in range(2)]
        for blob_id in files:
            self._send(Staged(blob_id=blob_id))
        self._kept.append(b"x" * job.spec.get("keep_bytes", 0))
        logging.getLogger("library").warning("Following the script")
        if job.spec.get("hang"):
            ctypes.PyDLL(None).sleep(3600)  # Holds the GIL, as C code may.
        while "gate" in job.spec and not Path(job.spec["gate"]).exists():
            time.sleep(0.01)
        result = {"device": self.device, "jobs_in_process": len(self._kept)}
        return Succeeded(products=Products(result, [], StagedModel({}, *files, 2)))


if __name__ == "__main__":
    if sys.argv[1] == "job":
        from workers import job_process

        sys.modules["workers.runner"] = sys.modules[__name__]
        job_process.main(sys.argv[2])
    else:
        from workers import __main__, child

        child.COMMAND[:] = [sys.executable, "-m", MODULE, "job"]
        __main__.main()
