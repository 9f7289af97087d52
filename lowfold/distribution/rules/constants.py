"""Columns with one value. Every generator keeps them, so they are only listed."""

from lowfold.distribution.rules.protocol import Rule, RuleDescription
from lowfold.errors import listed
from lowfold.storage import stored


@stored("constant_rule")
class Constants(Rule):
    columns: tuple[str, ...]

    def describe(self) -> list[RuleDescription]:
        text = f"Every row has the same {listed(self.columns)}."
        return [RuleDescription("constant", list(self.columns), text)]
