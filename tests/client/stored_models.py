from app.auth.service import identify
from app.db.records import new_id
from app.models.records import MODEL_PREFIX, ModelRecord


def copy_model(db, model_id, key, **card):
    """Give the key's workspace a fitted model, at less cost than fitting, and return its id."""
    workspace_id = identify(db, key).workspace_id
    with db.write() as session:
        model = session.get(ModelRecord, model_id)
        fields = {column.key: getattr(model, column.key) for column in ModelRecord.__table__.c}
        changes = {"id": new_id(MODEL_PREFIX), "workspace_id": workspace_id}
        copy = fields | changes | {"card": model.card | card}
        session.execute(ModelRecord.__table__.insert(), copy)
    return changes["id"]
