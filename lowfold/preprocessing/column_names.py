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
    """An id of something that may or may not come again."""
    CODE = auto()
    """Not a quantity, and no more is known."""
    SETTING = auto()
    """A place or a product, whose own effect is there to be learnt."""
    TIME = auto()
    UNKNOWN = auto()


_IDS = ("id", "uid", "uuid", "barcode", "serial", "identifier")
_CODES = ("key", "no", "nr", "num", "number", "code", "name", "ref")
_NOUNS = {
    Meaning.SUBJECT: "sample specimen subject subj patient participant person individual respondent"
    " volunteer donor child pupil student speaker animal mouse rat cow biopsy lesion mrn original",
    Meaning.IDENTIFIER: "customer client user member employee",
    Meaning.SETTING: "store shop outlet branch postcode postal post zip area zone region district"
    " city town county state country neighbourhood neighborhood street location station route"
    " airport product sku item article brand model category supplier vendor machine",
    Meaning.TIME: "date day week month year hour time timestamp",
    Meaning.CODE: "lot batch run group unit case",
}
_MEANINGS = {
    noun + ending: meaning
    for meaning, nouns in _NOUNS.items()
    for noun in nouns.split()
    for ending in ("", *_IDS, *_CODES)
}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def last_noun(name: str) -> str:
    """Return what a name is about, in lower case: `site` for `SiteID` and `study_site_no`."""
    nouns = [word for word in words_of(name) if word not in _IDS + _CODES]
    return nouns[-1] if nouns else ""


def meaning_of(name: str) -> Meaning:
    """Go by the last noun: `patient_no` is a subject, and `patient_age` is not."""
    words = words_of(name)
    if words in (["id"], ["pid"], ["sid"]):
        return Meaning.SUBJECT
    if (meaning := _MEANINGS.get(last_noun(name), Meaning.CODE)) is not Meaning.CODE:
        return meaning
    if any(word in _IDS for word in words):
        return Meaning.IDENTIFIER
    is_code = words and (words[-1] in _CODES or words[-1] in _MEANINGS)
    return Meaning.CODE if is_code else Meaning.UNKNOWN


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
