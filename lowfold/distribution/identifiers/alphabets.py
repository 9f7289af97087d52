"""The characters that may stand in for a character: those of its class, script and case."""

import string
import unicodedata
from functools import cache

DIGITS = string.digits
LETTERS, SYLLABLES = 24, 96
"""How many of a script's first characters are used. Each is stored once for each place."""
FIRST_LETTERS = {
    "CJK": 0x4E00,
    "HANGUL": 0xAC00,
    "GREEK": 0x391,
    "CYRILLIC": 0x410,
    "ARABIC": 0x627,
}
"""Before these come rare ideographs, the parts of syllables, and letters that few languages use."""


@cache
def alphabet_of(character: str) -> str:
    """Punctuation and spaces stand for themselves. Letters lose their accents."""
    category = unicodedata.category(character)
    if category[0] == "N":
        return DIGITS
    if category[0] not in "LM":
        return character
    script, is_upper = _name(character)[0], category == "Lu"
    letters = "" if script == "LATIN" else _letters(script, is_upper)
    if len(letters) < len(DIGITS):
        return string.ascii_uppercase if is_upper else string.ascii_lowercase
    return letters


def spoken(alphabet: str, place: int) -> str:
    """Return consonants and vowels by turns, so that a made-up word can be read out."""
    if not (alphabet.isascii() and alphabet.isalpha()):
        return alphabet
    sounds = "aeiou" if place % 2 else "bdfghjklmnprstvz"
    return sounds.upper() if alphabet.isupper() else sounds


def _name(character: str) -> list[str]:
    return unicodedata.name(character, "?").split()


@cache
def _letters(script: str, is_upper: bool) -> str:
    most = SYLLABLES if script in ("CJK", "HANGUL") else LETTERS
    letters: dict[str, str] = {}
    for letter in map(chr, range(FIRST_LETTERS.get(script, 0x80), 0xD7A4)):
        if unicodedata.category(letter) in (("Lu",) if is_upper else ("Ll", "Lo")):
            name, folded = _name(letter), letter.casefold()
            is_plain = len(name) <= 4
            if name[0] == script and is_plain and len(folded) == 1:
                letters.setdefault(folded, letter)
                if len(letters) == most:
                    break
    return "".join(letters.values())
