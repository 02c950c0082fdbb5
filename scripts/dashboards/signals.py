"""What the panels measure, defined once for all dashboards."""

from dataclasses import dataclass

from scripts.dashboards import promql as q

DEPLOYED_ROUTER = f"{q.DEPLOYMENT}, {q.ROUTER}"
DEPLOYED_ROUTE = f"{DEPLOYED_ROUTER}, route"

RUNS = q.series("langgraph_runs_total", q.GRAPH)
TOOL_ERRORS = q.series("langgraph_tool_errors_total", q.GRAPH)
VIOLATIONS = q.series("langgraph_invariant_violations_total", q.GRAPH)


def runs_ending(outcomes: str) -> str:
    return q.series("langgraph_runs_total", q.GRAPH, f'outcome=~"{outcomes}"')


@dataclass(frozen=True)
class Routers:
    """The routers that a dashboard's variables select."""

    matchers: tuple[str, ...]

    @property
    def decisions(self) -> str:
        return q.series("langgraph_route_decisions_total", *self.matchers)

    def fallbacks(self, *matchers: str) -> str:
        return q.series("langgraph_route_fallbacks_total", *self.matchers, *matchers)

    @property
    def failures(self) -> str:
        """Fallbacks but for catch-alls, which can be many and healthy."""
        return self.fallbacks('reason!="catch_all"')

    @property
    def lost(self) -> str:
        return self.fallbacks('action=~"raised|dropped"')

    def rate_now(self, fallbacks: str) -> str:
        return q.ratio(
            q.growth(fallbacks, q.NOW, DEPLOYED_ROUTER),
            q.growth(self.decisions, q.NOW, DEPLOYED_ROUTER),
        )

    def shares(self, window: str) -> str:
        """Each route's share, for routers that had traffic."""
        routes = q.growth(self.decisions, window, DEPLOYED_ROUTE)
        routers = q.growth(self.decisions, window, DEPLOYED_ROUTER)
        return f"({routes} / ignoring (route) group_left () ({routers} > 0))"

    @property
    def baseline(self) -> str:
        shares = q.recorded("langgraph:baseline:share", *self.matchers, 'kind="route"')
        return f"max by ({DEPLOYED_ROUTE}) ({shares})"

    @property
    def shifts(self) -> str:
        """How far each route's share is from its baseline or, with none yet, the time range's."""
        return f"abs({self.shares(q.NOW)} - ({self.baseline} or {self.shares(q.RANGE)}))"

    def drift(self, *matchers: str) -> str:
        return q.recorded("langgraph:drift:score", *self.matchers, *matchers)
