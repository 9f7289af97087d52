"""The parts of the OpenAPI document that FastAPI cannot infer."""

import operator
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, GetJsonSchemaHandler, TypeAdapter
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from app.web.problems import MEDIA_TYPE, Problem

FILE_BODY = {
    "multipart/form-data": {
        "schema": {
            "type": "object",
            "properties": {"file": {"type": "string", "format": "binary"}},
            "required": ["file"],
        }
    },
    "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
}

_PROBLEM = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "The request was refused.", "content": _PROBLEM},
    503: {"description": "The database or the broker is down.", "content": _PROBLEM},
    507: {"description": "A disk is full.", "content": _PROBLEM},
}


class DocumentedAs:
    """Describes a field of plain JSON as one of these schemas, without validating it again.

    What an earlier version stored must stay readable after a task's schema has grown.
    """

    def __init__(self, schemas: Iterable[type[BaseModel]]) -> None:
        self._union: TypeAdapter[Any] = TypeAdapter(reduce(operator.or_, schemas))

    def __get_pydantic_json_schema__(
        self, _: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        # A handler applies no model's own hooks at the top level, so the union goes one down.
        listed = handler({"type": "list", "items_schema": self._union.core_schema})
        return dict(listed["items"])


def request_body(content: Mapping[str, Any]) -> dict[str, Any]:
    """Describe a body that the route reads for itself."""
    return {"requestBody": {"required": True, "content": content}}


def whole_schema(model: type[BaseModel]) -> dict[str, Any]:
    """Return a model's schema with its parts written in place, for use inside a request body."""
    schema = model.model_json_schema()
    parts = schema.pop("$defs", {})

    def written(value: Any) -> Any:
        if isinstance(value, dict) and "$ref" in value:
            return written(parts[value["$ref"].rpartition("/")[2]])
        if isinstance(value, dict):
            return {key: written(item) for key, item in value.items()}
        return [written(item) for item in value] if isinstance(value, list) else value

    return dict(written(schema))


def add_problem_schema(app: FastAPI) -> None:
    """Add the schemas that no route's signature names: that of errors, and those of bodies."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        document["components"]["schemas"].setdefault("Problem", Problem.model_json_schema())
        _name_bodies(document)
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def _name_bodies(document: dict[str, Any]) -> None:
    """Make each JSON body a component, or a generated client gets a class for each route."""
    for operations in document["paths"].values():
        for operation in operations.values():
            body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
            if name := body.get("schema", {}).get("title"):
                document["components"]["schemas"].setdefault(name, body["schema"])
                body["schema"] = {"$ref": f"#/components/schemas/{name}"}
