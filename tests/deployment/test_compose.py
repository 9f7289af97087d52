"""What the deployment files promise, as far as it can be checked without a Docker engine."""

import json
import re
import tomllib
from pathlib import Path

import typer
import yaml

from app.cli import cli
from app.settings import Settings

ROOT = Path(__file__).parents[2]
COMPOSE = (ROOT / "docker-compose.yml").read_text()
SERVICES = yaml.safe_load(COMPOSE)["services"]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
SECRETS = {"POSTGRES_PASSWORD", "REDIS_PASSWORD", "LOWFOLD_API_KEY"}


def test_only_the_api_is_published_and_by_default_only_on_loopback():
    published = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert published == {"api": ["${API_ADDRESS:-127.0.0.1:8000}:8000"]}


def test_no_secret_has_a_default():
    uses = set(re.findall(r"\$\{(\w+)(:.)?", COMPOSE))
    assert uses == {("API_ADDRESS", ":-"), *((name, ":?") for name in SECRETS)}
    example = re.findall(r"^(\w+)=(.*)", (ROOT / ".env.example").read_text(), re.MULTILINE)
    assert dict(example) == dict.fromkeys(SECRETS, "")


def test_every_service_is_checked_and_both_stores_keep_their_data():
    assert all(service["healthcheck"]["test"] for service in SERVICES.values())
    assert SERVICES["postgres"]["volumes"] and SERVICES["redis"]["volumes"]
    assert "--appendonly yes --maxmemory-policy noeviction" in " ".join(
        SERVICES["redis"]["command"]
    )


def test_every_command_and_setting_is_one_that_lowfold_has():
    nodes = [service for service in SERVICES.values() if "build" in service]
    lines = [node["command"] for node in nodes]
    lines += [SERVICES["worker"]["healthcheck"]["test"][2:]]
    lines += [json.loads(line) for line in re.findall(r"^CMD (.*)", DOCKERFILE, re.MULTILINE)]
    for name, *options in lines:
        typer.main.get_command(cli).commands[name].make_context(name, options)
    named = set(re.findall(r"LOWFOLD_(\w+)", COMPOSE + DOCKERFILE))
    assert named <= {name.upper() for name in Settings.model_fields}


def test_the_image_is_not_root_and_is_built_from_every_package_and_nothing_else():
    assert re.findall(r"^USER (.*)", DOCKERFILE.rpartition("\nFROM ")[2], re.M) == ["10001:10001"]
    copies = re.findall(r"^COPY ([^-].*) \S+$", DOCKERFILE, re.MULTILINE)
    copied = {source for copy in copies for source in copy.split()}
    rules = (ROOT / ".dockerignore").read_text().splitlines()
    assert "*" in rules
    assert {rule[1:] for rule in rules if rule.startswith("!")} == copied
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["setuptools"]["packages"]["find"]["include"]
    assert {package.rstrip("*") for package in packages} <= copied
