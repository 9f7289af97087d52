"""The dependencies through which a route learns its workspace."""

from typing import Annotated

from fastapi import Depends
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from app.auth.service import Caller, identify
from app.web.calls import this_call
from app.web.node import Node, ThisNode
from lowfold.errors import LowfoldError

bearer = HTTPBearer(auto_error=False, description="A key from `lowfold keys create`.")


class Unauthorized(LowfoldError):
    """The request has no valid key."""

    status = 401


class Forbidden(LowfoldError):
    """The key is valid, but may not do this."""

    status = 403


Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)]


def secret_of(given: HTTPAuthorizationCredentials | None) -> str:
    if given is None:
        raise Unauthorized("missing_key", 'Send your key as "Authorization: Bearer KEY".')
    return given.credentials


def invalid_key() -> Unauthorized:
    return Unauthorized(
        "invalid_key", "The key is unknown or revoked. `lowfold keys create` makes another."
    )


def admit(node: Node, caller: Caller | None) -> Caller:
    """Return the caller, provided that its key was found and is within its rate."""
    if caller is None:
        raise invalid_key()
    node.rates.admit(caller.key_id)
    call = this_call.get()
    call.key_id, call.workspace_id = caller.key_id, caller.workspace_id
    return caller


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
