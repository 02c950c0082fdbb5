"""Which rules go in which file.

Prometheus orders rules only inside a group, so each file is one group that reads no other.
"""

from pathlib import Path

from . import drift, loops, routers, runs, telemetry
from .layout import group

DIRECTORY = Path(__file__).parents[2] / "dashboards"


def rule_files() -> dict[str, str]:
    """The text of each rule file, by file name."""
    return {
        "routing.rules.yml": group(
            "langgraph-routing",
            "Alerts on routers: lost routes, fallbacks, and drift in the mix of routes.",
            [*routers.rules(), *drift.rules()],
        ),
        "runs.rules.yml": group(
            "langgraph-runs",
            "Alerts on whole runs: invariants, the recursion limit, and drift in loops and depth.",
            [*runs.rules(), *loops.rules()],
        ),
        "telemetry.rules.yml": group(
            "langgraph-telemetry",
            "Alerts on routewatch itself, for when the other alerts cannot see.",
            telemetry.rules(),
        ),
    }
