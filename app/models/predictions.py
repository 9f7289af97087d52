"""The answer of `predict`."""

from fastapi import Response

from app.models.answers import AnswerWriter
from app.models.schemas import PredictOptions
from app.tables.frames import frame_of
from app.tables.table import Table
from app.web.downloads import JSON, AnswerFormat, send_pieces, warnings_header
from lowfold.serving.answers import Answers
from lowfold.serving.pieces import PIECE_CELLS, predict_in_pieces
from lowfold.serving.served import Served


def send_predictions(
    served: Served, table: Table, n_outputs: int, options: PredictOptions, wanted: AnswerFormat
) -> Response:
    """Answer for every row. It is all written before any is sent, so an error has its status."""
    pieces = predict_in_pieces(
        served,
        frame_of(table),
        max(PIECE_CELLS // n_outputs, 1),
        gradients=options.gradients,
        threshold=options.threshold,
    )
    n_off = 0

    def counted(answers: Answers) -> Answers:
        nonlocal n_off
        n_off += sum(next(f for f in answers.fields if f.name == "off_manifold").cells())
        return answers

    body, warnings = AnswerWriter("predictions", wanted, options.keep, n_outputs).write(
        table,
        map(counted, pieces),
        lambda: {"n_off_manifold": n_off, "other_columns": table.other_columns},
    )
    headers = None if wanted.media_type == JSON else warnings_header(warnings)
    return send_pieces(body, wanted.media_type, headers)
