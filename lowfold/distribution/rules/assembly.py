"""Puts rules in the order in which they complete a row."""

from collections.abc import Collection, Iterable, Sequence
from graphlib import TopologicalSorter

from lowfold.distribution.rules.cells import is_empty
from lowfold.distribution.rules.codes import Codes
from lowfold.distribution.rules.gaps import EmptyTogether
from lowfold.distribution.rules.one_hot import OneHot
from lowfold.distribution.rules.protocol import Rule
from lowfold.distribution.rules.ruleset import Rules
from lowfold.distribution.rules.survey import Survey


def sources(names: Iterable[str], rules: Sequence[Rule]) -> set[str]:
    """Return these columns, and all that they are derived from."""
    needs = {name: rule.needs for rule in rules for name in rule.gives}
    reached = set(names)
    waiting = list(reached)
    while waiting:
        new = set(needs.get(waiting.pop(), ())) - reached
        waiting += new
        reached |= new
    return reached


def bound_columns(rules: Sequence[Rule]) -> set[str]:
    """Return the columns that must be whole while rules derive one from another."""
    return {n for r in rules if not isinstance(r, Codes) for n in (*r.needs, *r.gives)}


def assemble(
    survey: Survey, names: Collection[str], rules: Sequence[Rule], gaps: Sequence[Rule]
) -> Rules:
    """`names` are the table's own columns. The rules about `gaps` come last."""
    ordered = (*_in_turn(rules), *gaps)
    touched = {name for rule in ordered for name in (*rule.needs, *rule.checks, *rule.gives)}
    types = tuple((name, survey.types[name]) for name in names if name in touched)
    free = Rules(ordered).free_cells({name: survey.cells[name] for name, _ in types})
    whole = bound_columns([*rules, *(rule for rule in gaps if isinstance(rule, EmptyTogether))])
    whole |= {r.needs[0] for r in rules if isinstance(r, Codes) and r.column in whole}
    never_empty = tuple(name for name in free if name in whole and is_empty(free[name]).any())
    return Rules(ordered, types, tuple(free), never_empty)


def _in_turn(rules: Sequence[Rule]) -> list[Rule]:
    """Order rules so that each comes after those that give what it needs."""
    givers = {name: rule for rule in rules for name in rule.gives}
    before = {
        rule: [givers[n] for n in rule.needs if givers.get(n, rule) is not rule] for rule in rules
    }
    for rule in rules:
        if isinstance(rule, OneHot):
            # Going the other way, its category does not exist until it has been freed.
            before[rule] += [r for r in rules if r is not rule and rule.name in r.needs]
    return list(TopologicalSorter(before).static_order())
