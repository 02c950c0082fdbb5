"""The stack as `docker-compose.yml` describes it."""

from pathlib import Path, PurePosixPath

import yaml

ROOT = Path(__file__).resolve().parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def mounts(service: str) -> dict[str, Path]:
    """The folders of the checkout that a container sees, by their path inside it."""
    volumes = (volume.split(":") for volume in SERVICES[service].get("volumes", []))
    return {inside: ROOT / outside for outside, inside, *_ in volumes if outside.startswith(".")}


def outside(service: str, path: str) -> Path:
    """Where a path inside a container is in the checkout."""
    inside = PurePosixPath(path)
    (found,) = (
        folder / inside.relative_to(mount)
        for mount, folder in mounts(service).items()
        if inside.is_relative_to(mount)
    )
    return found


def flags(service: str) -> dict[str, str]:
    return dict(flag.split("=", 1) for flag in SERVICES[service]["command"])


def config_file(service: str) -> Path:
    return outside(service, flags(service)["--config.file"])


def config(service: str) -> dict:
    return yaml.safe_load(config_file(service).read_text())
