"""Keep recently used models in memory."""

import threading
from collections import OrderedDict

from app.db.engine import Database
from app.models import service
from app.models.records import ModelRecord
from lowfold.serving.served import Served


class ModelCache:
    """Holds up to `capacity` stored bytes, and always the model used last.

    It takes a record and not an id, so only a caller that has just found the model in its own
    workspace can reach an entry.
    """

    def __init__(self, db: Database, capacity: int) -> None:
        self._db, self._capacity = db, capacity
        self._entries: OrderedDict[str, tuple[Served, ModelRecord]] = OrderedDict()
        self._lock = threading.Lock()

    def record(self, model_id: str | None, name: str | None) -> ModelRecord | None:
        """Return a loaded model's row, for a caller that has just found it under this name.

        Nothing else in a row changes, but any node may have changed that.
        """
        entry = self._entries.get(model_id or "")
        return entry[1] if entry and entry[1].name == name else None

    def get(self, model: ModelRecord) -> Served:
        with self._lock:
            if entry := self._entries.pop(model.id, None):
                self._entries[model.id] = (entry[0], model)
                return entry[0]
        # Outside the lock: two threads may load one model twice, but a hit never waits.
        served = service.load(self._db, model)
        with self._lock:
            self._entries[model.id] = (served, model)
            held = sum(record.size for _, record in self._entries.values())
            while held > self._capacity and len(self._entries) > 1:
                held -= self._entries.popitem(last=False)[1][1].size
        return served
