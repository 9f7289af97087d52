"""What is known of the request being answered, wherever the work for it runs."""

from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Call:
    """One request. It is filled in as the request goes on, by its task and its threads alike."""

    key_id: str | None = None
    workspace_id: str = ""


this_call: ContextVar[Call] = ContextVar("this_call")
