"""Moves values into ranges that belong to nobody, so that a made-up one reaches no stranger.

What stands between two `KEEP` marks is kept as it is in every made-up value.
"""

import re

from lowfold.distribution.identifiers.unused import bare
from lowfold.preprocessing.identifier_kinds import Kind, pattern_of

KEEP = "\0"
DOMAIN = "example.com"

_RESERVED_DOMAIN = re.compile(r"example\.(?:com|org|net)", re.IGNORECASE)
_HOST = re.compile(r"((?:\w+://)?(?:www\.)?)([^/?#]*)(.*)", re.DOTALL)
_COUNTRY = re.compile(
    r"[17]|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]|[2-9][0-9]{2}"
)  # Calling codes have three digits unless they start so.


def in_reserved_range(value: str, kind: Kind) -> str:
    if kind is Kind.EMAIL:
        kind = pattern_of([value]) or Kind.CODE
    if "@" in value[1:] and kind is not Kind.URL:
        user, _, domain = value.rpartition("@")
        return user + _kept("@" + _reserved(domain))
    if kind is Kind.URL and (parts := _HOST.fullmatch(value)):
        host, path = _reserved(parts[2]), parts[3]
        return _kept(parts[1] + host) + path if bare(path) else _site(parts[1], parts[2], path)
    if kind is Kind.PHONE:
        return _with_digits(value, _unassigned(value))
    if kind is Kind.SSN:
        return _with_digits(value, "666")
    return value


def other_spellings(phone: str) -> tuple[str, ...]:
    """A North American number is the same with and without its country's 1."""
    digits = bare(phone)
    return (digits[-10:], "1" + digits[-10:]) if len(digits) in (10, 11) else ()


def _kept(text: str) -> str:
    return KEEP + text + KEEP


def _reserved(domain: str) -> str:
    return domain if _RESERVED_DOMAIN.fullmatch(domain) else DOMAIN


def _site(scheme: str, host: str, path: str) -> str:
    return _kept(scheme) + host.partition(".")[0] + _kept(f".{DOMAIN}{path}")


def _unassigned(phone: str) -> str:
    """No area has the code 555 in North America, and no national number starts with 00."""
    digits = re.sub("[^0-9]", "", re.split("[xX#]", phone)[0])
    exit_code = "00" if digits.startswith("00") else ""
    is_dialled_abroad = exit_code or "+" in phone or (len(digits) > 10 and digits[0] != "0")
    if is_dialled_abroad and (country := _COUNTRY.match(digits, len(exit_code))):
        return exit_code + country[0] + ("555" if country[0] == "1" else "00")
    if digits.startswith("0"):
        return "000"
    return "555" if len(digits) == 10 else ""


def _with_digits(value: str, first: str) -> str:
    digits = iter(first)
    return re.sub("[0-9]", lambda old: _kept(new) if (new := next(digits, "")) else old[0], value)
