"""The dependencies through which a route learns its workspace."""

import hashlib
from typing import Annotated

from fastapi import Depends
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from app.auth.service import Caller, Unauthorized, identify, invalid_key
from app.db.idempotency import Creation
from app.web.calls import this_call
from app.web.node import Node, ThisNode
from lowfold.errors import LowfoldError

bearer = HTTPBearer(auto_error=False, description="A key from `lowfold keys create`.")


class Forbidden(LowfoldError):
    """The key is valid, but may not do this."""

    status = 403


Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)]


def secret_of(given: HTTPAuthorizationCredentials | None) -> str:
    if given is None:
        raise Unauthorized("missing_key", 'Send your key as "Authorization: Bearer KEY".')
    return given.credentials


def admit(node: Node, caller: Caller | None) -> Caller:
    """Return the caller, provided that its key was found and is within its rate."""
    if caller is None:
        raise invalid_key()
    node.rates.admit(caller.key_id)
    call = this_call.get()
    call.key_id, call.workspace_id = caller.key_id, caller.workspace_id
    return caller


def creation_of(route: str, idempotency_key: str | None, contents: str) -> Creation:
    """Describe this request, whose caller has been admitted. A repeat has the same `contents`."""
    call, fingerprint = this_call.get(), hashlib.sha256(contents.encode()).hexdigest()
    return Creation(call.workspace_id, route, idempotency_key, fingerprint, call.key_id)


def _caller(node: ThisNode, given: Credentials) -> Caller:
    return admit(node, identify(node.db, secret_of(given)))


async def _readable(caller: Annotated[Caller, Depends(_caller)]) -> str:
    return caller.workspace_id


async def _writable(caller: Annotated[Caller, Depends(_caller)]) -> str:
    if caller.read_only:
        raise Forbidden("read_only_key", "This key may only read and predict. Use a full key.")
    return caller.workspace_id


Readable = Annotated[str, Depends(_readable)]
"""The id of the caller's workspace, for any valid key."""

Writable = Annotated[str, Depends(_writable)]
"""The id of the caller's workspace, for a key that may change it."""
