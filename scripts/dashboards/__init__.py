"""The Grafana dashboards, as code. `python -m scripts.dashboards` writes them to `dashboards/`."""

from pathlib import Path

from scripts.dashboards import loops, overview, routing

FOLDER = Path(__file__).resolve().parents[2] / "dashboards"


def render() -> dict[str, str]:
    """The JSON of each dashboard, by file name."""
    pages = (overview.page(), routing.page(), loops.page())
    return {f"{page.uid}.json": page.to_json() for page in pages}
