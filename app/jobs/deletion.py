"""What deleting a data set or a model means for the jobs that read it."""

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.records import JsonObject, Resource
from app.jobs.records import JobRecord, refuse_if_in_use

PROJECTING_TASKS = ("geometry", "distribution")

FEWEST_POOLED = 5
"""The fewest rows behind each point that is left. More hide a row better, and blur the plot."""


def release(session: Session, resource: Resource) -> None:
    """Raise `Conflict` if an active job reads it. Otherwise take its rows out of jobs' results."""
    refuse_if_in_use(session, resource)
    ended = select(JobRecord).filter_by(workspace_id=resource.workspace_id, dataset_id=resource.id)
    for job in session.scalars(ended.where(JobRecord.task.in_(PROJECTING_TASKS)).with_for_update()):
        job.result = without_rows(job.result)


def without_rows(result: JsonObject | None) -> JsonObject | None:
    """Return a result whose projection shows where the rows lay, but no one row.

    Two principal coordinates are the whole row, turned and shifted, if the table has two columns
    or lies near a plane. A few known rows would then give all the others.
    """
    if not result or not (projection := result.get("projection")):
        return result
    if "real" in projection:
        real = np.array(projection["real"], float)
        shown = {"real": [real[pool].mean(0).tolist() for pool in _pools(real)]}
        # The plot compares two densities, so it needs as many of each.
        shown["generated"] = projection["generated"][: len(shown["real"])]
    else:
        points = projection["points"]
        places = np.array([[point["x"], point["y"]] for point in points], float)
        means = [(places[pool].mean(0).tolist(), points[pool[0]]) for pool in _pools(places)]
        shown = {"points": [{**one, "row": None, "x": x, "y": y} for (x, y), one in means]}
    return {**result, "projection": projection | shown}


def _pools(places: np.ndarray, members: np.ndarray | None = None) -> list[np.ndarray]:
    """Halve the points along their longer side, for as long as each half is large enough."""
    if members is None:  # A place that was not finite is stored as null.
        members = np.flatnonzero(np.isfinite(places).all(-1))
    if len(members) < 2 * FEWEST_POOLED:
        return [members] if len(members) >= FEWEST_POOLED else []
    longer = np.ptp(places[members], axis=0).argmax()
    halves = np.array_split(members[places[members, longer].argsort()], 2)
    return [pool for half in halves for pool in _pools(places, half)]
