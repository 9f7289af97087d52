"""A policy in words that a person could follow."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from app.reports.findings.policy_rivals import fixed_action, is_limited
from app.reports.findings.policy_terms import POST_ACTION, PolicyJob, action, amount, condition
from app.reports.schemas import FindingsTable
from app.reports.wording import percent, percents, quoted
from lowfold.errors import joined
from lowfold.policy.conditions import Condition
from lowfold.policy.results.report import Share
from lowfold.policy.results.tree import Given, Leaf

MOST_NAMED, MOST_COLUMNS = 4, 3
NEARLY_ALL = 0.8
"""With no limit to break, a rule names one action if this share of its rows get it. More gives
truer rules, and longer ones."""


def tables(job: PolicyJob) -> Iterator[FindingsTable]:
    tree, own = job.result.tree, fixed_action(job)
    if own is not None:
        lines = [f"Give every row {action(job, own)}."]
        caption = "This is the whole policy: it does not choose among rows."
    elif len(tree.leaves) < 2:
        lines = [f"Give {_mix(job)}."]
        caption = "No few rules tell these rows apart, so ask the policy itself which gets what."
    else:
        leaves = sorted(tree.leaves, key=lambda leaf: -leaf.share)
        shares = percents([leaf.share for leaf in leaves])
        lines = [
            f"Give {action(job, leaf.action)} where {_where(leaf)} ({share} of rows)"
            f"{_part(job, leaf)}."
            for leaf, share in zip(leaves, shares, strict=True)
        ]
        caption = (
            f"Followed for every row, these rules agree with the policy on "
            f"{percent(tree.agreement)} of rows. The figures are for the policy itself."
        )
        if is_limited(job):
            caption += (
                " Followed so, they may also break the limits: ask the policy which rows get what."
            )
    if job.result.extrapolation:
        caption += " For some rows it extrapolates, and their predictions say so."
    if POST_ACTION in job.warning_codes:
        caption += " Before you act, check that its features were known before the action."
    yield FindingsTable(
        name="tree",
        title="The policy in a few rules",
        caption=caption,
        headings=["Rule"],
        rows=[[line] for line in lines],
    )


def in_short(job: PolicyJob) -> str:
    """Say in one sentence what a policy gives that is not one fixed action."""
    leaves = job.result.tree.leaves
    if len(leaves) == 2 and all(_is_whole(job, leaf) for leaf in leaves):
        most, rest = sorted(leaves, key=lambda leaf: -leaf.share)
        return (
            f"{'Roughly, it' if job.result.tree.agreement < 1 else 'It'} gives "
            f"{action(job, rest.action)} where {_where(rest)}, and otherwise "
            f"{action(job, most.action)}."
        )
    by_depth = sorted(
        (depth, -leaf.share, test.column)
        for leaf in leaves
        for depth, test in enumerate(leaf.conditions)
    )
    columns = list(dict.fromkeys(quoted(column) for *_, column in by_depth))[:MOST_COLUMNS]
    going = f", going at least partly by {joined(columns)}" if columns else ""
    return f"It gives {_mix(job)}{going}."


def _is_whole(job: PolicyJob, leaf: Leaf) -> bool:
    if not leaf.given:
        return not is_limited(job)
    return leaf.given[0].share >= (1 if is_limited(job) else NEARLY_ALL)


def _part(job: PolicyJob, leaf: Leaf) -> str:
    """Say how few of a leaf's rows get its action, unless all do."""
    if _is_whole(job, leaf):
        return ""
    if not leaf.given:
        return ", as far as the limits allow"
    (_, first), *others = _named(job, leaf.given)
    rest = joined([f"{share} get {name}" for name, share in others])
    return f", but only to {first} of them: {rest}"


def _mix(job: PolicyJob) -> str:
    shares = [given for given in job.result.shares if given.share]
    if job.result.dose_response:
        doses = [float(given.action) for given in shares]
        return f"doses from {amount(min(doses))} to {amount(max(doses))}"
    named = _named(job, shares, tenths=is_limited(job))
    return joined([f"{name} to {share}" for name, share in named]) + " of rows"


def _named(
    job: PolicyJob, parts: Sequence[Share | Given], *, tenths: bool = False
) -> list[tuple[str, str]]:
    """Return the commonest actions' names and shares, and the rest as one."""
    parts = sorted(parts, key=lambda part: -part.share)
    names, shares = [action(job, part.action) for part in parts], [part.share for part in parts]
    if len(parts) > MOST_NAMED:
        names[MOST_NAMED - 1 :] = ["others"]
        shares[MOST_NAMED - 1 :] = [sum(shares[MOST_NAMED - 1 :])]
    return list(zip(names, percents(shares, tenths=tenths), strict=True))


def _where(leaf: Leaf) -> str:
    """Write the tests column by column, with a range as `is over 20 and at most 60`."""
    by_column: dict[str, list[Condition]] = {}
    for test in _without_implied(leaf.conditions):
        by_column.setdefault(test.column, []).append(test)
    phrases = []
    for column, tests in by_column.items():
        first, *others = sorted(tests, key=lambda test: test.operator == "<=")
        if not all(test.or_empty for test in tests):
            first, *others = (replace(test, or_empty=False) for test in (first, *others))
        subject = f"{quoted(column)} is "
        phrases += [condition(first), *(condition(test).removeprefix(subject) for test in others)]
    return " and ".join(phrases)


def _without_implied(path: Sequence[Condition]) -> Iterator[Condition]:
    """Drop each test that a later and so tighter test of the same column makes needless."""
    for i, test in enumerate(path):
        later = {other.operator for other in path[i + 1 :] if other.column == test.column}
        if "==" not in later and (test.operator == "!=" or test.operator not in later):
            yield test
