"""Checks and runs a task on a frame, as the service would."""

from app.tables.frames import frame_of, table_of
from app.tasks.contract import Source, Work
from app.tasks.registry import TASKS
from lowfold.serving.served import serve


def reader(table):
    stored = frame_of(table)

    def read(types):
        as_text = {name: "string" for name, kind in types.items() if kind == "category"}
        return stored[list(types)].astype(as_text)

    return read


def check(frame, model=None, **fields):
    table, task = table_of(frame), TASKS[fields["task"]]
    source = Source(table.n_rows, table.columns, reader(table), model and model.card)
    return task.check(task.spec(dataset_id="any", **fields), source)


def run(frame, model=None, **fields):
    table = table_of(frame)
    work = Work(
        table.columns, reader(table), "cpu", lambda _: None, model, read_as_sent=lambda *_: table
    )
    return TASKS[fields["task"]].run(check(frame, model, **fields), work)


def served(outcome):
    return serve(outcome.model)


def records(model, frame, **options):
    """Return a model's predictions, having checked them against its task's schema."""
    answers = model.predict(frame, **options).records()
    for answer in answers:
        TASKS[model.card.task].serving.prediction.model_validate(answer)
    return answers
