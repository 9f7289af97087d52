"""What each column of a log is for."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class LogRoles:
    features: tuple[str, ...]
    action: str
    reward: str
    continuous: bool = False
    propensity: str | Mapping[str, float] | None = None
    group: str | None = None
    categorical: tuple[str, ...] = ()
    idle: tuple[str, ...] = ()

    @property
    def columns(self) -> set[str]:
        """Every column that has a role."""
        optional = (name for name in (self.propensity, self.group) if isinstance(name, str))
        return {*self.features, self.action, self.reward, *optional}
