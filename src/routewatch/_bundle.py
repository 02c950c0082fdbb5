"""The dashboards and rule files that ship with the package."""

import json
import textwrap
from collections.abc import Mapping
from pathlib import Path


def _folder() -> Path:
    beside_package = Path(__file__).resolve().parent.parent
    checkout = beside_package.parent
    # An editable install holds a copy from the day it was made, so a checkout's own files win.
    if beside_package.name == "src" and (checkout / "pyproject.toml").is_file():
        return checkout / "dashboards"
    return beside_package / "routewatch_dashboards"


def _read(pattern: str) -> dict[str, str]:
    folder = _folder()
    files = {path.name: path.read_text(encoding="utf-8") for path in sorted(folder.glob(pattern))}
    if not files:
        raise FileNotFoundError(f"{folder} has no {pattern}")
    return files


def dashboards() -> dict[str, str]:
    """The text of each Grafana dashboard, by file name."""
    return _read("*.json")


def rules() -> dict[str, str]:
    """The text of each Prometheus rule file, by file name."""
    return _read("*.rules.yml")


def prometheus_rules(namespace: str | None, labels: Mapping[str, str]) -> str:
    """A Kubernetes manifest with one `PrometheusRule` for each rule file.

    A rule file is exactly such a resource's `spec`. Indenting its text keeps its comments and
    needs no YAML library.
    """
    resources = []
    for file_name, text in rules().items():
        stem = file_name.removesuffix(".rules.yml").removeprefix("routewatch").replace("_", "-")
        lines = [
            "apiVersion: monitoring.coreos.com/v1",
            "kind: PrometheusRule",
            "metadata:",
            f"  name: routewatch-{stem.strip('-.') or 'rules'}",
        ]
        # JSON strings are YAML strings, and stay strings when they read `true` or `1`.
        if namespace:
            lines.append(f"  namespace: {json.dumps(namespace)}")
        lines.append("  labels:")
        for key, value in {"app.kubernetes.io/name": "routewatch", **labels}.items():
            lines.append(f"    {json.dumps(key)}: {json.dumps(value)}")
        lines += ["spec:", textwrap.indent(text, "  ")]
        resources.append("\n".join(lines).rstrip("\n") + "\n")
    return "---\n".join(resources)
