"""`/v1/models/{id}/sample`."""

import secrets
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from app.models.inputs import is_large
from app.models.routes import Cache, ThisModel
from app.tables.frames import table_of
from app.tasks.contract import Schema
from app.tasks.distribution.conditions import ColumnCondition, parse_conditions
from app.web.bodies import parse, receive_json
from app.web.downloads import JSON, RAW_CSV, TABLE_FORMATS, AnswerFormat, negotiate
from app.web.large_work import hand_over_if
from app.web.node import ThisNode
from app.web.openapi import request_body, whole_schema
from lowfold.errors import TooLarge

router = APIRouter(prefix="/v1/models", tags=["Models"])


class SampleRequest(Schema):
    """The rows to generate."""

    n_rows: int = Field(ge=1)
    """How many. By default a server allows ten million."""
    seed: int | None = Field(None, ge=0, lt=2**53)
    """The same seed gives the same rows. Without one, each call gives others."""
    where: dict[str, ColumnCondition] = Field({})
    """For each column: a value, a list of values, null for an empty cell, or `{min, max}`."""


class Sample(Schema):
    """Generated rows."""

    rows: list[dict[str, bool | int | float | str | None]]
    """Objects keyed by column name."""


@router.post(
    "/{model_id}/sample",
    response_model=Sample,
    responses=TABLE_FORMATS,
    openapi_extra=request_body(
        {JSON: {"schema": whole_schema(SampleRequest), "example": {"n_rows": 10}}}
    ),
)
async def sample(
    model: ThisModel,
    node: ThisNode,
    cache: Cache,
    request: Request,
    raw: Annotated[bool, Query(description=RAW_CSV)] = False,
) -> Response:
    """Stream new rows from a `distribution` model. `Accept` picks the format."""
    wanted = AnswerFormat(negotiate(request), raw)
    asked = parse(SampleRequest, await receive_json(request, node.settings))
    if asked.n_rows > (most := node.settings.max_sample_rows):
        raise TooLarge(
            "too_many_rows",
            f"`n_rows` may be up to {most:,}. Ask again with another `seed` for more, or raise "
            "LOWFOLD_MAX_SAMPLE_ROWS.",
        )
    n_columns = len(model.card["targets"])
    node.limits.check_shape(asked.n_rows, n_columns)
    # A rare condition can take any number of draws for one row.
    hand_over_if(is_large(asked.n_rows, n_columns) or bool(asked.where))
    seed = secrets.randbits(53) if asked.seed is None else asked.seed
    served = await node.on_predict_pool(lambda: cache.get(model))
    blocks = await node.on_predict_pool(
        lambda: served.sample(asked.n_rows, seed, parse_conditions(served.card, asked.where))
    )
    return wanted.stream(node, map(table_of, blocks))
