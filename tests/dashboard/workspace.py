"""Short forms for filling a test's workspace, and for seeing what the page put in it."""

from tests.calls import ok


def generated(client, problem="circle", n_rows=40, ambient_dim=2):
    """Return a data set of `x0`, `x1`, ... and `target`, at less cost than an upload."""
    asked = {"problem": problem, "n_rows": n_rows, "ambient_dim": ambient_dim}
    return ok(client.post("/v1/datasets/synthetic", json=asked), 201)["id"]


def every(client, kind="jobs"):
    return ok(client.get(f"/v1/{kind}"))["items"]


def newest(client, kind="jobs"):
    return every(client, kind)[0]
