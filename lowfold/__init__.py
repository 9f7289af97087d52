"""The mathematics and the Python API. Nothing here imports the service.

Names load on first use, so that the client starts without torch and the estimators without httpx.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from lowfold.errors import (
    Conflict,
    DamagedFile,
    ForeignFile,
    IncompleteFile,
    InvalidInput,
    LowfoldError,
    LowfoldWarning,
    ModelFileError,
    NewerFile,
    NotFound,
    TooLarge,
    TooMany,
)

_HOMES = {
    "Classifier": "lowfold.estimators.classifier",
    "Client": "lowfold.client",
    "Regressor": "lowfold.estimators.regressor",
    "load": "lowfold.serving.loading",
}

if TYPE_CHECKING:
    from lowfold.client import Client
    from lowfold.estimators.classifier import Classifier
    from lowfold.estimators.regressor import Regressor
    from lowfold.serving.loading import load

    __version__: str
else:

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES, "__version__"})


__all__ = [
    "Classifier",
    "Client",
    "Conflict",
    "DamagedFile",
    "ForeignFile",
    "IncompleteFile",
    "InvalidInput",
    "LowfoldError",
    "LowfoldWarning",
    "ModelFileError",
    "NewerFile",
    "NotFound",
    "Regressor",
    "TooLarge",
    "TooMany",
    "load",
]
