"""Links from a table's row to the dashboard that has its detail."""

from collections.abc import Sequence

OVERVIEW = "routewatch-overview"
ROUTING = "routewatch-routing"
LOOPS = "routewatch-loops"

_CARRIED = ("datasource", "cluster", "namespace", "job", "instance")


def _link(title: str, uid: str, from_row: Sequence[str]) -> dict[str, str]:
    parameters = [
        "${__url_time_range}",
        *(f"${{{name}:queryparam}}" for name in _CARRIED if name not in from_row),
        *(f"var-{name}=${{__data.fields.{name}:percentencode}}" for name in from_row),
    ]
    return {"title": title, "url": f"/d/{uid}?{'&'.join(parameters)}"}


def from_column(label: str, labels: Sequence[str]) -> list[dict[str, str]]:
    """The links of one column, in a table whose rows have `labels`."""
    graph = [name for name in labels if name in (*_CARRIED, "graph")]
    if label == "graph":
        return [_link("Routing", ROUTING, graph), _link("Loops and depth", LOOPS, graph)]
    if label == "router":
        return [_link("Routing of this router", ROUTING, [*graph, "source", "router"])]
    return []
