"""Find, load, name and delete models."""

import re

from sqlalchemy import and_, bindparam, func, select
from sqlalchemy.orm import Session

from app.auth.records import Key
from app.auth.service import CALLER, Caller, digest
from app.db import blobs
from app.db.engine import Database, now
from app.db.records import DeletionCheck, Workspace, new_id
from app.models.records import MODEL_PREFIX, AliasRecord, ModelRecord
from lowfold.card import ModelCard, SavedModel
from lowfold.errors import InvalidInput, NotFound
from lowfold.serving.served import Served, serve

_ALIASED = (
    select(AliasRecord.model_id)
    .where(AliasRecord.workspace_id == Key.workspace_id, AliasRecord.name == bindparam("name"))
    .correlate(Key)
    .scalar_subquery()
)
_CALLER_AND_MODEL = CALLER.add_columns(ModelRecord.id, ModelRecord.name).outerjoin_from(
    Key,
    ModelRecord,
    and_(
        ModelRecord.workspace_id == Key.workspace_id,
        ModelRecord.id == func.coalesce(_ALIASED, bindparam("name", type_=AliasRecord.name.type)),
    ),
)


def identify_with_model(
    db: Database, secret: str, name: str
) -> tuple[Caller | None, str | None, str | None]:
    """Return the key's holder, and the id and name of its model of this id or alias, at once."""
    row = db.look_up(_CALLER_AND_MODEL, digest=digest(secret), name=name)
    if row is None:
        return None, None, None
    *caller, model_id, model_name = row
    return Caller(*caller), model_id, model_name


def resolve(session: Session, workspace_id: str, name: str, *, lock: bool = False) -> ModelRecord:
    """Return the model that has this id or alias."""
    if not _is_id(name):
        aliased = select(AliasRecord.model_id).filter_by(workspace_id=workspace_id, name=name)
        name = session.scalar(aliased) or name
    return ModelRecord.find(session, workspace_id, name, lock=lock)


def get(db: Database, workspace_id: str, name: str) -> ModelRecord:
    with db.read() as session:
        return resolve(session, workspace_id, name)


def read(db: Database, model: ModelRecord) -> SavedModel:
    with (
        blobs.open_blob(db, model.description_blob_id) as description,
        blobs.open_blob(db, model.weights_blob_id) as weights,
    ):
        card = ModelCard.from_json(model.card)
        return SavedModel(card, description.read().decode(), weights.read())


def load(db: Database, model: ModelRecord) -> Served:
    return serve(read(db, model))


def rename(db: Database, workspace_id: str, model_id: str, name: str | None) -> ModelRecord:
    with db.write() as session:
        model = resolve(session, workspace_id, model_id, lock=True)
        model.name = name
        return model


def delete(db: Database, workspace_id: str, name: str, check: DeletionCheck) -> None:
    with db.write() as session:
        model = resolve(session, workspace_id, name, lock=True)
        check(session, model)
        session.delete(model)
        blob_ids = (model.description_blob_id, model.weights_blob_id)
        for blob_id in blob_ids:
            blobs.detach(session, blob_id)
    for blob_id in blob_ids:
        blobs.discard(db, blob_id)


def find_alias(session: Session, workspace_id: str, name: str) -> AliasRecord:
    alias = session.scalar(select(AliasRecord).filter_by(workspace_id=workspace_id, name=name))
    if alias is None:
        raise NotFound("not_found", f'There is no alias "{name[:80]}" in this workspace.')
    return alias


def set_alias(db: Database, workspace_id: str, name: str, model_id: str) -> AliasRecord:
    """Make the alias, or move it."""
    if _is_id(name):
        raise InvalidInput(
            "invalid_alias", "An alias cannot have the form of a model's id. Choose another name."
        )
    with db.write() as session:
        # Two first PUTs of one name have no row of their own to wait on.
        session.get(Workspace, workspace_id, with_for_update={"key_share": True})
        model = resolve(session, workspace_id, model_id, lock=True)
        try:
            alias = find_alias(session, workspace_id, name)
        except NotFound:
            alias = AliasRecord(id=new_id("alias"), workspace_id=workspace_id, name=name)
        alias.model_id, alias.updated_at = model.id, now(session)
        session.add(alias)
        return alias


def delete_alias(db: Database, workspace_id: str, name: str) -> None:
    with db.write() as session:
        session.delete(find_alias(session, workspace_id, name))


def _is_id(name: str) -> bool:
    return re.fullmatch(f"{MODEL_PREFIX}_[0-9a-f]{{16,}}", name) is not None
