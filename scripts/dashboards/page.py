"""What all dashboards share: variables, navigation and a layout in lines."""

import json
from collections.abc import Sequence

from grafana_foundation_sdk.builders import dashboard as builders
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as models

from scripts.dashboards import promql as q
from scripts.dashboards.panels import DATASOURCE, Panel

_TAG = "routewatch"
_GRID_WIDTH = 24


def variable(name: str, label: str, among: str, everything: str = ".+") -> builders.QueryVariable:
    query = f"label_values({among}, {name})"
    return (
        builders.QueryVariable(name)
        .label(label)
        .datasource(DATASOURCE)
        .query(query)
        .definition(query)
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(everything)
        .current(models.VariableOption(True, ["All"], ["$__all"]))
    )


def _common_variables() -> list[builders.DatasourceVariable | builders.QueryVariable]:
    in_cluster = 'routewatch_info{cluster=~"$cluster"}'
    in_namespace = 'routewatch_info{cluster=~"$cluster", namespace=~"$namespace"}'
    # A graph with no router has only runs, and a router in an unobserved graph only decisions.
    graphs = q.series("", '__name__=~"langgraph_(runs|route_decisions)_total"')
    return [
        builders.DatasourceVariable("datasource").label("Data source").type("prometheus"),
        # Outside Kubernetes these two labels are absent, which only `.*` matches.
        variable("cluster", "Cluster", "routewatch_info", everything=".*"),
        variable("namespace", "Namespace", in_cluster, everything=".*"),
        variable("job", "Job", in_namespace),
        variable("instance", "Instance", q.recorded("routewatch_info")),
        variable("graph", "Graph", graphs),
    ]


class Page:
    def __init__(
        self,
        uid: str,
        title: str,
        description: str,
        variables: Sequence[builders.QueryVariable] = (),
    ) -> None:
        self.uid = uid
        self._dashboard = (
            builders.Dashboard(f"routewatch / {title}")
            .uid(uid)
            .description(description)
            .tags([_TAG])
            .readonly()
            .time("now-1h", "now")
            .refresh("30s")
            .tooltip(models.DashboardCursorSync.CROSSHAIR)
            .variables([*_common_variables(), *variables])
            .link(
                builders.DashboardLink(_TAG)
                .type(models.DashboardLinkType.DASHBOARDS)
                .tags([_TAG])
                .include_vars(True)
                .keep_time(True)
            )
        )

    def heading(self, title: str, *, for_each: str | None = None) -> None:
        """Start a section, or one for each value of a variable."""
        row = builders.Row(title)
        self._dashboard.with_row(row.repeat(for_each) if for_each else row)

    def line(self, *panels: Panel, height: int = 8) -> None:
        """Put panels side by side, at equal widths."""
        for panel in panels:
            panel.datasource(DATASOURCE).span(_GRID_WIDTH // len(panels)).height(height)
            self._dashboard.with_panel(panel)

    def to_json(self) -> str:
        dashboard = self._dashboard.build()
        for link in dashboard.links:
            link.placement = None  # the SDK's default hides the link in a menu
        for number, panel in enumerate(dashboard.panels, start=1):
            panel.id_val = number
        return json.dumps(dashboard, cls=JSONEncoder, indent=2, sort_keys=True) + "\n"
