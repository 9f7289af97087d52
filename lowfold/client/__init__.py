"""The client of a Lowfold service.

It never imports torch, and imports pandas and Arrow only when a DataFrame is sent or asked for.
"""

from lowfold.client.client import Client
from lowfold.client.datasets import RemoteDataset
from lowfold.client.errors import JobFailed, KeyRefused, Unavailable
from lowfold.client.jobs import JobEvent, RemoteJob
from lowfold.client.models import RemoteModel

__all__ = [
    "Client",
    "JobEvent",
    "JobFailed",
    "KeyRefused",
    "RemoteDataset",
    "RemoteJob",
    "RemoteModel",
    "Unavailable",
]
