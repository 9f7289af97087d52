"""Warns where a measure of disclosure is clearly raised."""

from collections.abc import Iterator

from lowfold.distribution.disclosure.measure import Disclosure
from lowfold.errors import Notice, listed
from lowfold.intervals import Interval

COPIED_SHARE, MEMBERSHIP_AUC = 0.6, 0.55
COPIED_PERSONS, INFERRED = 0.005, 0.02
"""A warning needs a whole interval above its bar, so that chance rarely brings one."""


def disclosure_notices(disclosure: Disclosure, copied_share: Interval) -> Iterator[Notice]:
    copies = [disclosure.exact_matches, disclosure.fixed_matches, disclosure.near_copies]
    if _above(copied_share, COPIED_SHARE) or any(
        _above(share.excess, COPIED_PERSONS) for share in copies if share
    ):
        yield _notice(
            "near_copies",
            "Generated rows lie nearer the training rows than fresh rows do: see `copied_share` "
            "and `disclosure`.",
        )
    if _above(disclosure.membership_auc, MEMBERSHIP_AUC):
        yield _notice(
            "membership_disclosed",
            "Generated rows show who was in the table: see `disclosure.membership_auc`.",
        )
    if names := [g.column for g in disclosure.inference if _above(g.right.excess, INFERRED)]:
        yield _notice(
            "attribute_disclosed",
            f"Generated rows give away {listed(dict.fromkeys(names))} for somebody who was in the "
            "table and is otherwise known: see `disclosure.inference`.",
        )


def _above(measured: Interval, bar: float) -> bool:
    return measured.lower is not None and measured.lower > bar


def _notice(code: str, message: str) -> Notice:
    return Notice(code, f"{message} Do not share them as if they were anonymous.")
