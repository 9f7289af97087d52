"""What data sets, jobs and models have in common."""

import io
import json
from typing import TYPE_CHECKING, Any, ClassVar, Self

from lowfold.atomic import replacing
from lowfold.client.connection import Call, Connection, Json, route
from lowfold.client.errors import warn_caller
from lowfold.client.files import PARQUET, FilePath

if TYPE_CHECKING:
    import pandas as pd


class RemoteResource:
    """Something that a service stores. Each field of its JSON, `fields`, is also an attribute."""

    _KIND: ClassVar[str]

    id: str
    name: str | None
    created_at: str

    def __init__(self, connection: Connection, fields: Json) -> None:
        self._connection = connection
        self.fields = fields

    @classmethod
    def fetch(cls, connection: Connection, name: str) -> Self:
        return cls(connection, connection.json(Call("GET", route(cls._KIND, name))))

    @classmethod
    def listing(
        cls, connection: Connection, limit: int | None, **filters: str | None
    ) -> list[Self]:
        return [cls(connection, item) for item in connection.listing(cls._KIND, limit, **filters)]

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in vars(self).get("fields", ()):
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            return self.fields[name]

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self.fields})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RemoteResource) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    def delete(self) -> None:
        """Delete it from the service. What was made from it stays."""
        self._connection.delete(self._route())

    def _route(self, *rest: str) -> str:
        return route(self._KIND, self.id, *rest)

    def _describe(self, about: str) -> str:
        title = self.fields.get("title", self.name)
        name = "" if title is None else f" {title!r}"
        return f"<{type(self).__name__} {self.id}{name}: {about}>"

    def _frame(self, call: Call) -> "pd.DataFrame":
        from lowfold.client import frames

        notices = self._connection.download(call.accepting(PARQUET), answer := io.BytesIO())
        warn_caller(notices)
        return frames.to_frame([frames.read_parquet(answer)])

    def _save(self, call: Call, path: FilePath) -> None:
        with replacing(path) as file:
            notices = self._connection.download(call, file)
        warn_caller(notices)


class TitledResource(RemoteResource):
    """A job or a model."""

    title: str
    """Its `name`, or else a default that tells it from the others."""

    def rename(self, name: str | None) -> Self:
        """Give it a name. None brings the default `title` back."""
        body = json.dumps({"name": name}, default=str).encode()
        self.fields = self._connection.json(Call("PATCH", self._route(), body=body))
        return self
