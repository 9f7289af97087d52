"""What of a stored model goes into a file that leaves its owner's hands."""

from typing import Protocol, cast

from lowfold.card import SavedModel
from lowfold.storage import pack, unpack


class _Recognises(Protocol):
    def without_row_hashes(self) -> object: ...


def released(saved: SavedModel) -> SavedModel:
    """Leave out the hashes by which the model recognises its training rows.

    A hash confirms a guess, so whoever knows most of a row could try values for the rest. A model
    that holds the rows themselves stays whole, since it would gain nothing.
    """
    if saved.card.holds_training_rows:
        return saved
    model = cast(_Recognises, unpack(object, saved.description, saved.weights))
    return SavedModel(saved.card, *pack(model.without_row_hashes()))
