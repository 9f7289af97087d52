"""Stores a small database with a model of each kind, and what the service answers from it.

Run `python -m tests.formats.record VERSION` once, when a stored format changes. The folders of
earlier versions are never written again: they stand for what users have stored.
"""

import json
import lzma
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from tests import stack
from tests.calls import ok, succeed, upload
from tests.library.tables import beats, cut_short, pictures, reviews, spectra, wavy

KEY = "the-key-of-the-stored-examples"


def mixed(n_rows, seed):
    """Every type of column, with empty cells, and a log of actions and of doses."""
    random, frame = np.random.default_rng(seed), wavy(n_rows, seed).drop(columns=["c", "d"])
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        random.integers(500, size=n_rows), "D"
    )
    frame["count"] = random.poisson(3, n_rows)
    frame["kind"] = random.choice(["red", "green", "青"], n_rows)
    frame["side"] = np.where(frame.y > 0.3, "high", "low")
    frame["offer"], frame["dose"] = random.choice(["none", "ad"], n_rows), random.random(n_rows)
    frame["gain"] = frame.a * (frame.offer == "ad") - (frame.dose - 0.5 - frame.a / 3) ** 2
    frame["b"] = frame.b.mask(random.random(n_rows) < 0.1)
    return frame.assign(**frame.select_dtypes(float).round(4))


def withheld(n_rows, seed):
    """A log in which no row past a threshold got the ad."""
    frame = mixed(n_rows, seed)[["a", "b", "offer", "gain"]]
    return frame.assign(offer=frame.offer.where(frame.a < 0.3, "none"))


def curve(n_rows, seed):
    turn = np.random.default_rng(seed).uniform(0, 2 * np.pi, n_rows)
    return pd.DataFrame({"u": np.cos(turn), "v": np.sin(turn), "y": np.sin(2 * turn)}).round(6)


def scattered(n_rows, seed):
    return spectra(n_rows, seed).iloc[:, ::2].round(4)


def bars(n_rows, seed):
    """Noisy enough for the edges of a grid to beat filters along its lines."""
    frame = pictures(n_rows, seed, (8, 8))
    cells = frame.filter(like="cell").columns
    frame[cells] += 0.15 * np.random.default_rng(seed).normal(size=(n_rows, len(cells)))
    return frame.round(2)


def uneven_traces(n_rows, seed):
    return cut_short(beats(n_rows, seed, length=24, starts=(0, 6)), 14, seed).round(2)


def accounts(n_rows, seed):
    """Amounts that grow with the date, a skewed column, a code for missing, and area codes."""
    random, day = np.random.default_rng(seed), np.arange(n_rows) + 300 * seed
    size, years = random.lognormal(0, 2, n_rows), random.uniform(1, 5, n_rows)
    area = random.integers(10, size=n_rows)
    frame = pd.DataFrame({"size": size, "years": years, "area": 10_000 + 7919 * area})
    rate = size**0.5 * np.exp(day / 300 + area % 2)
    return frame.assign(
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
        billed=pd.Timestamp("2024-01-01") + pd.to_timedelta(day + day % 9, "D"),
        timestamp=1.7e9 + 86_400.0 * day,
        age=np.where(day % 10, random.normal(40, 9, n_rows), -999),
        visits=random.poisson(years * rate),
        paid=np.where(day % 4, rate * random.gamma(20, 5, n_rows), np.nan),
    ).pipe(lambda rows: rows.assign(**rows.select_dtypes(float).round(4)))


def stays(n_rows, seed):
    """Every kind of rule, an identifier and a time of day."""
    random = np.random.default_rng(seed)
    room, nights = random.gamma(3, 20, n_rows).round(), random.integers(1, 9, n_rows)
    area, ward = random.integers(150, size=n_rows), random.integers(3, size=n_rows)
    tested = random.random(n_rows) < 0.7
    return pd.DataFrame(
        {
            "email": [f"guest{i}@example.org" for i in range(n_rows)],
            "postcode": 10_000 + 7919 * area % 89_989,
            "region": [f"region {i // 50}" for i in area],
            **{f"ward_{i}": (ward == i).astype(int) for i in range(3)},
            "room": room,
            "nights": nights,
            "lodging": room * nights,
            "extras": (extras := random.integers(90, size=n_rows)),
            "total": room * nights + extras,
            "paid": ((room * nights + extras) * random.random(n_rows)).round(),
            "pulse": np.where(tested, random.integers(50, 99, n_rows), np.nan),
            "weight": np.where(tested, random.integers(45, 120, n_rows), np.nan),
            "oxygen": np.where(
                tested & (random.random(n_rows) < 0.5), random.integers(80, 99, n_rows), np.nan
            ),
            "arrived": [
                f"{hour}:{minute}0"
                for hour, minute in random.integers((10, 0), (23, 6), (n_rows, 2))
            ],
            "day": (
                day := pd.Timestamp("2024-01-01")
                + pd.to_timedelta(random.integers(300, size=n_rows), "D")
            ),
            "weekday": day.day_name(),
            "class": np.where(room * nights < 200, "plain", "dear"),
            "year": 2024,
        }
    )


def towns(n_rows, seed):
    """More clusters than a quick fit learns, which leaves trees something to find."""
    random = np.random.default_rng(seed)
    centres = random.integers(900, size=(25, 3))[random.integers(25, size=n_rows)]
    return pd.DataFrame(centres + random.integers(20, size=(n_rows, 3)), columns=list("abc"))


def complaints(n_rows, seed):
    """One word decides the odds of an offer, and gets a flag."""
    frame, random = reviews(n_rows, seed), np.random.default_rng(seed)
    offered = random.random(n_rows) < 0.2 + 0.6 * frame.text.str.contains("broken")
    return frame.assign(offer=np.where(offered, "ad", "none"), gain=frame.y + offered)


ACCOUNTS = {"task": "regression", "features": ["size", "area", "day", "billed", "timestamp", "age"]}
FEATURES = {"features": ["a", "b", "day", "count", "kind"]}
LOG = {"task": "policy", "features": ["a", "b"], "reward": "gain"}
JOBS = {
    mixed: [
        {"task": "regression", "target": ["y", "gain"], **FEATURES},
        {"task": "classification", "target": "side", "risk_curve": True, **FEATURES},
        *(
            {"task": "regression", "target": "y", "features": ["a", "b"], "network": network}
            for network in ("feedforward", "convresnet", "atlas")
        ),
        {**LOG, "action": "offer"},
        {**LOG, "action": "dose", "action_type": "continuous"},
        {"task": "distribution", **FEATURES},
        {"task": "distribution", "structure": "subspace", **FEATURES},
    ],
    withheld: [
        {
            **LOG,
            "action": "offer",
            "costs": {"ad": 0.1},
            "budget": 0.02,
            "unsupported": "extrapolate",
        }
    ],
    accounts: [
        {**ACCOUNTS, "target": ["paid", "years"], "quantiles": [0.1, 0.9]},
        {**ACCOUNTS, "target": "visits", "loss": "poisson", "exposure": "years"},
        {**ACCOUNTS, "target": "years", "loss": "absolute"},
    ],
    stays: [{"task": "distribution"}],
    towns: [{"task": "distribution"}],
    scattered: [{"task": "regression", "target": "y"}],
    bars: [
        {"task": "regression", "target": "y"},
        {"task": "regression", "target": "y", "network": "convresnet"},
    ],
    uneven_traces: [{"task": "regression", "target": "y"}],
    reviews: [{"task": "regression", "target": "y"}],
    complaints: [{**LOG, "features": ["a", "text"], "action": "offer"}],
    curve: [
        {"task": "construction", "target": "y", "epsilon": 0.1},
        {"task": "construction", "target": "y", "epsilon": 0.1, "network": "convresnet"},
        {"task": "geometry"},
        {"task": "distribution", "structure": "subspace"},
    ],
}


def calls(client):
    """Run the jobs, and yield the path and body of each call to record."""
    for table, specs in JOBS.items():
        dataset_id = upload(
            client, table({scattered: 60, bars: 60, stays: 1200, towns: 3000}.get(table, 300), 0)
        )
        yield f"/v1/datasets/{dataset_id}", None
        yield f"/v1/datasets/{dataset_id}/rows?limit=2", None
        rows = json.loads(table(3, 1).to_json(orient="records", date_format="iso"))
        for spec in specs:
            quick = {} if spec["task"] in ("geometry", "construction") else {"risk_curve": False}
            body = {"dataset_id": dataset_id, "effort": "fast", **quick, **spec}
            job = succeed(client, ok(client.post("/v1/jobs", json=body), 202))
            if spec["task"] == "distribution":
                yield f"/v1/models/{job['model_id']}/sample", {"n_rows": 3, "seed": 1}
            elif job["model_id"]:
                yield f"/v1/models/{job['model_id']}/predict", {"rows": rows}
            if spec["task"] == "classification":
                ok(client.put("/v1/aliases/sides", json={"model_id": job["model_id"]}))
                yield "/v1/models/sides", None
                yield f"/v1/jobs/{job['id']}", None
                yield f"/v1/jobs/{job['id']}/predictions?limit=2", None
                both = json.loads(
                    pd.concat([table(300, 0)[:5], table(20, 1)]).to_json(
                        orient="records", date_format="iso"
                    )
                )
                yield "/v1/models/sides/evaluate", {"rows": both}


def ask(client, path, body):
    return ok(client.post(path, json=body) if body else client.get(path))


def main(version):
    (folder := Path(__file__).parent / f"version_{version}").mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        with stack.serve(scratch, {"LOWFOLD_API_KEY": KEY}) as server, server.client(KEY) as client:
            answers = [[path, body, ask(client, path, body)] for path, body in calls(client)]
        source = Path(server.env["LOWFOLD_DATA_DIR"], "lowfold.db")
        with closing(sqlite3.connect(source, isolation_level=None)) as database:
            database.execute("DELETE FROM workers")  # It names the machine.
            database.execute("VACUUM INTO ?", [str(copy := Path(scratch, "copy.db"))])
        (folder / "lowfold.db.xz").write_bytes(lzma.compress(copy.read_bytes()))
    lines = ",\n".join(json.dumps(answer, ensure_ascii=False) for answer in answers)
    (folder / "answers.json").write_text(f"[\n{lines}\n]\n", encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
