"""Settings, read from `LOWFOLD_*` environment variables."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app.tables.limits import Limits

MIB = 2**20
NICENESS = 10
"""How far large requests and local workers give way to small calls. They give way equally, so
that training does not starve a large request. At 5, small calls took up to twice as long."""


class Settings(BaseSettings):
    """Every setting of the API and the workers. docs/settings.md describes each."""

    # Errors hide the input because URLs hold passwords.
    model_config = SettingsConfigDict(
        env_prefix="LOWFOLD_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    data_dir: Path = Path("lowfold-data")
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    api_key: SecretStr | None = None
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()

    lease_seconds: float = Field(30, ge=1)
    job_time_limit_seconds: PositiveFloat = 6 * 3600
    job_memory_bytes: PositiveInt | None = None
    max_queued_jobs: PositiveInt = 1000

    max_upload_bytes: PositiveInt = 1024 * MIB
    max_cells: PositiveInt = Limits.max_cells
    max_columns: PositiveInt = Limits.max_columns
    max_decompressed_bytes: PositiveInt = Limits.max_decompressed_bytes
    max_json_depth: int = Field(Limits.max_json_depth, ge=4, le=100)
    max_json_bytes: PositiveInt = 32 * MIB
    max_request_rows: PositiveInt = 100_000
    max_request_cells: PositiveInt = 25_000_000
    max_sample_rows: PositiveInt = 10_000_000
    max_synthetic_cells: PositiveInt = 130_000_000
    max_network_inputs: PositiveInt = 200_000
    max_requests_per_minute: PositiveInt = 60_000
    stall_seconds: PositiveFloat = 30

    model_cache_bytes: PositiveInt = 512 * MIB
    predict_threads: PositiveInt = 2
    reader_processes: PositiveInt = 2
    reader_memory_bytes: PositiveInt = Limits.max_memory_bytes
    reader_time_limit_seconds: PositiveInt = Limits.max_seconds

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _listed_origins(cls, given: str | tuple[str, ...]) -> tuple[str, ...]:
        entries = given.replace(",", " ").split() if isinstance(given, str) else given
        origins = tuple(entry.lower().removesuffix("/") for entry in entries)
        if not all(re.fullmatch(r"https?://[\w.:\[\]-]+", origin) for origin in origins):
            raise ValueError("list origins with commas, such as https://app.example.com, and no *")
        return origins

    @field_validator("database_url")
    @classmethod
    def _known_database(cls, url: SecretStr | None) -> SecretStr | None:
        known = ("postgresql://", "postgres://", "postgresql+psycopg://", "sqlite:///")
        if url and not url.get_secret_value().startswith(known):
            raise ValueError("give a postgresql:// URL, or leave it unset for SQLite")
        return url

    @field_validator("broker_url")
    @classmethod
    def _known_broker(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("redis://", "rediss://")):
            raise ValueError("give a redis:// URL, or leave it unset for the embedded broker")
        return url

    def local_file(self, name: str) -> Path:
        """Return a path in the data directory, which only its owner may enter."""
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.data_dir.resolve() / name
