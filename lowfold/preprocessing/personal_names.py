"""Whether text is people's names. A column of them has many of the common ones."""

import re
from collections.abc import Sequence

NAMED_SHARE = 0.07
"""Of a column's different values, for each word in them. Towns and products seldom reach it."""
FORMED_SHARE = 0.3
"""More must have the form of a family name, since many towns do."""

_NAMES = """
    mr mrs ms miss dr james john robert michael william david richard joseph thomas charles
    christopher daniel matthew anthony mark steven paul andrew joshua kevin brian george edward
    jason ryan jacob eric peter samuel benjamin adam jack oliver harry liam noah lucas alex sam tom
    mary patricia jennifer linda elizabeth barbara susan jessica sarah karen lisa nancy sandra
    ashley emily michelle amanda melissa laura amy angela anna ann anne emma olivia sophie sophia
    alice grace hannah julia jane helen rachel chloe mia eva maria marie ana sara elena nina clara
    jose juan luis carlos miguel pedro pablo diego jorge antonio manuel joao carmen lucia isabel
    jean pierre michel louis francois camille hans klaus jan stefan andreas lukas felix jürgen
    giuseppe giovanni marco luca francesca giulia lars erik ingrid piotr katarzyna ivan olga dmitri
    mohammed muhammad ahmed ali omar hassan fatima aisha mehmet priya raj amit rahul wei yuki
    smith johnson williams brown jones miller davis wilson anderson taylor moore martin lee
    thompson harris clark lewis robinson walker evans garcia rodriguez martinez hernandez lopez
    gonzalez perez sanchez silva santos müller schmidt schneider fischer weber meyer dubois bernard
    rossi russo kowalski nowak novak jansen hansen nguyen tran kim chen wang li zhang liu singh
    kumar patel sharma khan sato suzuki tanaka cohen yilmaz
    иван александр сергей дмитрий алексей андрей анна мария елена ольга наталья ирина
    محمد أحمد علي حسن عمر فاطمة مريم דוד משה כהן לוי γιώργος μαρία ελένη νίκος कुमार सिंह शर्मा
"""
_COMMON = frozenset(_NAMES.split())
_PLACES = "san santa santo são saint st sankt fort port lake mount new north south east west"
_PLACE_WORDS = frozenset(_PLACES.split())
_FAMILY = re.compile(
    r"(?:[ое]ва?|енко|[ое]вич|[ое]вна|[sc]k[ia]|nen|escu|ić|oğlu|πο[υύ]λο[ςυ])\b"
    r"|^[王李张張刘劉陈陳杨楊黄赵吴周徐孙林김이박최정강조윤장].{1,2}$"
    r"|^(?:佐藤|鈴木|高橋|田中|伊藤|渡辺|山本|中村|小林|加藤)"
)


def are_personal_names(values: Sequence[str]) -> bool:
    words = [re.split(r"[\s,._-]+", value.lower()[:100]) for value in values]
    # A whole name has two chances to be a common one.
    hits = [len(w) <= 8 and w[0] not in _PLACE_WORDS and not _COMMON.isdisjoint(w) for w in words]
    share = NAMED_SHARE * min(sum(map(len, words)) / len(words), 2)
    n_formed = sum(len(value) < 60 and bool(_FAMILY.search(value)) for value in values)
    return sum(hits) >= max(share * len(values), 4) or n_formed >= max(
        FORMED_SHARE * len(values), 4
    )
