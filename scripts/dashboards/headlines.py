"""Numbers that lead more than one dashboard."""

from scripts.dashboards import promql as q
from scripts.dashboards import style
from scripts.dashboards.panels import Panel, stat
from scripts.dashboards.signals import VIOLATIONS, Routers


def fallback_rate(routers: Routers) -> Panel:
    return stat(
        "Worst fallback rate now",
        "The highest share of any one router's decisions, in the last 5 minutes, that had an "
        "unknown label or raised. Catch-all routes are left out: they can be large and healthy.",
        q.or_zero(f"max({routers.rate_now(routers.failures)})"),
        style.FALLBACK_RATE,
    )


def lost_routes(routers: Routers) -> Panel:
    return stat(
        "Lost routes",
        "Decisions in the time range that led nowhere, with nothing to take over: the run "
        "raised, or LangGraph dropped the label and went on.",
        q.or_zero_in_range(q.count(routers.lost)),
        style.BREAKAGES,
    )


def violations() -> Panel:
    return stat(
        "Invariant violations",
        "How often a run broke one of its graph's invariants in the time range.",
        q.or_zero_in_range(q.count(VIOLATIONS)),
        style.BREAKAGES,
    )
