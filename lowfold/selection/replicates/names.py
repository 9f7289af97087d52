"""What a column's name says about the thing that its levels stand for.

Six visits of a patient and six sales in a postcode can hold the very same numbers. The next row
will come from a new patient but from a known postcode, and only the name tells which is meant.
"""

import re
from enum import Enum, auto


class Meaning(Enum):
    SUBJECT = auto()
    """What was measured. New rows come from new ones."""
    IDENTIFIER = auto()
    """An id of something that the name does not give away."""
    SETTING = auto()
    """A place, a product or a day, whose own effect is there to be learnt."""
    UNKNOWN = auto()


_ID_WORDS = "id|uid|uuid|pid|sid|key|no|nr|num|number|code|name|ref|barcode|serial|identifier"
_SUBJECTS = (
    "sample|specimen|subject|subj|patient|participant|person|individual|respondent|volunteer|donor"
    "|child|pupil|student|speaker|animal|mouse|rat|cow|biopsy|lesion|mrn|original|parent"
)
_SETTINGS = (
    "store|shop|outlet|branch|postcode|postal|post|zip|zipcode|area|zone|region|district|city|town"
    "|county|state|country|neighbou?rhood|street|location|station|route|airport|product|sku|item"
    "|article|brand|model|category|supplier|vendor|date|day|week|month|year"
)
_PATTERNS = {
    Meaning.SUBJECT: re.compile(rf"(^| )({_SUBJECTS}) ?({_ID_WORDS})?$|^id ({_SUBJECTS})$"),
    Meaning.SETTING: re.compile(rf"(^| )({_SETTINGS}) ?({_ID_WORDS})?$"),
    Meaning.IDENTIFIER: re.compile(r"(^| )(id|uid|uuid|pid|sid|barcode|serial|identifier)( |$)"),
}


def meaning_of(name: str) -> Meaning:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()
    matches = (meaning for meaning, pattern in _PATTERNS.items() if pattern.search(spaced))
    return next(matches, Meaning.UNKNOWN)
