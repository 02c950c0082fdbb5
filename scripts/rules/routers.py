"""Counts for each router, and the alerts that need no baseline."""

from collections.abc import Iterator

from . import tuning
from .layout import alert, record, section
from .promql import COUNTING, ROUTER, backlog, name, new_counts, total

SUBJECT = "Router {{ $labels.router }} after {{ $labels.source }} in {{ $labels.graph }}"

_DECISIONS = "langgraph_route_decisions_total"
_BACKLOG = "langgraph:backlog:decisions"


def rules() -> Iterator[str]:
    yield from _counts()
    yield from _alerts()


def _counts() -> Iterator[str]:
    yield section("Counts", COUNTING)
    yield backlog(_BACKLOG, _DECISIONS, "decisions")
    yield record(
        "langgraph:minute:count",
        new_counts(_DECISIONS, f"{ROUTER}, route", skip=_BACKLOG)
        + '\nor 0 * sum without (kind) (langgraph:baseline:share{kind="route"} > 0)',
        about="Decisions for each route. A route of the baseline whose series is gone counts 0.",
        kind="route",
    )
    yield record(
        "langgraph:minute:decisions",
        'sum without (kind, route) (langgraph:minute:count{kind="route"})',
    )
    yield record(
        "langgraph:minute:fallbacks",
        new_counts("langgraph_route_fallbacks_total", f"{ROUTER}, reason, action", skip=_BACKLOG),
    )
    yield record(
        "langgraph:minute:count",
        "sum without (reason, action) (langgraph:minute:fallbacks)\n"
        "or 0 * langgraph:minute:decisions",
        about="All fallbacks together, scored for drift as if they were one more route.",
        kind="fallback",
    )
    yield section("Decisions in each window", "A window with no traffic has no series.")
    for minutes in tuning.WINDOWS:
        yield record(
            "langgraph:window:decisions",
            f"{total('langgraph:minute:decisions', minutes)} > 0",
            window=name(minutes),
        )
    yield section("Fallbacks in each window", "Without catch_all, which can be large and healthy.")
    for minutes in tuning.HIGH_WINDOWS:
        failures = total('langgraph:minute:fallbacks{reason!="catch_all"}', minutes)
        yield record(
            "langgraph:window:failures",
            f"sum without (reason, action) (\n  {failures}\n)",
            window=name(minutes),
        )


def _alerts() -> Iterator[str]:
    yield section("Alerts that need no baseline")
    lost = 'langgraph:minute:fallbacks{action=~"raised|dropped"}'
    yield alert(
        "LangGraphRouteLost",
        f"{total(lost, tuning.EVENT_WINDOW)} > 0",
        about="A decision led nowhere, and nothing took over.",
        severity="warning",
        summary=f"{SUBJECT}\n"
        f'lost {{{{ printf "%.0f" $value }}}} route(s) in the last {name(tuning.EVENT_WINDOW)}\n'
        "({{ $labels.reason }}, {{ $labels.action }}).",
    )
    recent = name(min(tuning.HIGH_WINDOWS))
    yield alert(
        "LangGraphFallbackHigh",
        f"""
        sum without (window) (
          langgraph:window:failures{{window="{recent}"}} / langgraph:window:decisions
        ) > {tuning.HIGH_SHARE}
        and ignoring (window) (
          langgraph:window:failures
            > {tuning.HIGH_SHARE} * langgraph:window:decisions + {tuning.HIGH_MARGIN}
        )
        """,
        about=f"""
            Over {tuning.HIGH_SHARE:.0%} of decisions are falling back now, and some window holds
            {tuning.HIGH_MARGIN} fallbacks more than that, so it is not one unlucky conversation.
        """,
        severity="critical",
        wait=tuning.WAIT,
        keep=tuning.KEEP,
        summary=f"{SUBJECT}\n"
        f"fell back on {{{{ humanizePercentage $value }}}} of its decisions in the last {recent}.",
    )
