"""Overview: is anything wrong, and in which graph or router?"""

from scripts.dashboards import headlines, links, style
from scripts.dashboards import promql as q
from scripts.dashboards.page import Page
from scripts.dashboards.panels import Column, Panel, chart, stat, table
from scripts.dashboards.signals import (
    DEPLOYED_ROUTER,
    RUNS,
    TOOL_ERRORS,
    VIOLATIONS,
    Routers,
    runs_ending,
)

_ROUTERS = Routers((q.GRAPH,))
_FAILED_RUNS = runs_ending("error|recursion_limit")
_FIRING = q.recorded(
    "ALERTS", 'alertname=~"LangGraph.+"', 'alertstate="firing"', q.chosen("graph", or_absent=True)
)
# The rules record this for every deployment that reports, so it shows that they are loaded.
_NO_ALERTS = f"0 * group({q.recorded('langgraph:deployment:last_seen')})"


def page() -> Page:
    overview = Page(links.OVERVIEW, "Overview", "Routing health across all LangGraph graphs.")
    overview.line(
        _alert_count(),
        headlines.fallback_rate(_ROUTERS),
        headlines.lost_routes(_ROUTERS),
        _failed_runs(),
        headlines.violations(),
        _traffic_now(),
        height=4,
    )
    overview.line(_alerts(), height=6)
    overview.heading("Routers")
    overview.line(_fallback_chart(), _lost_chart())
    overview.line(_fallbacks_by_router(), height=7)
    overview.line(_moved_most(), height=7)
    overview.heading("Graphs")
    overview.line(_graphs(), height=6)
    overview.line(_traffic_chart(), _outcome_chart())
    overview.heading("Can these numbers be trusted?")
    overview.line(*_telemetry(), height=4)
    return overview


def _alert_count() -> Panel:
    return stat(
        "Alerts firing",
        'routewatch\'s alerts that are firing now. "No rules yet" means that Prometheus has not '
        "evaluated the rule files, so none can fire.",
        f"count({_FIRING}) or {_NO_ALERTS} or -{q.REPORTING}",
        style.BREAKAGES,
        warnings={"-1": "No rules yet"},
    )


def _failed_runs() -> Panel:
    return stat(
        "Failed runs",
        "Runs in the time range that ended in an exception or at the recursion limit. A subgraph's "
        "run counts as well as its parent's.",
        q.or_zero_in_range(q.count(_FAILED_RUNS)),
        style.BREAKAGES,
    )


def _traffic_now() -> Panel:
    return stat(
        "Runs per minute",
        "Runs that are ending now, those of subgraphs included.",
        q.or_zero(q.per_minute(RUNS)),
        style.NUMBER,
    )


def _alerts() -> Panel:
    labels = f"alertname, severity, {DEPLOYED_ROUTER}, invariant"
    quiet = q.labelled(_NO_ALERTS, "note", "No alert is firing")
    return table(
        "Firing alerts",
        "Click a graph or a router for its detail. Each alert has a section in the runbook.",
        labels,
        [Column("Firing", f"count by ({labels}) ({_FIRING}) or on () {quiet}", style.BREAKAGES)],
        empty="Prometheus has not evaluated routewatch's rule files",
    )


def _fallbacks_by_router() -> Panel:
    rows = _every_router()
    failing = _ROUTERS.rate_now(_ROUTERS.failures)
    catching = _ROUTERS.rate_now(_ROUTERS.fallbacks('reason="catch_all"'))
    lost = q.count(_ROUTERS.lost, DEPLOYED_ROUTER)
    return table(
        "Routers that fall back most",
        "Rates are for the last 5 minutes, and counts for the time range. Click a router for its "
        "detail.",
        DEPLOYED_ROUTER,
        [
            Column("Fallback rate", q.filled(failing, rows), style.FALLBACK_RATE),
            Column("Catch-all", q.filled(catching, rows), style.SHARE),
            Column("Lost", q.filled(lost, rows), style.BREAKAGES),
            Column("Decisions", q.count(_ROUTERS.decisions, DEPLOYED_ROUTER), style.COUNT),
        ],
        empty="No router has reported",
    )


def _every_router() -> str:
    return f"group by ({DEPLOYED_ROUTER}) (last_over_time({_ROUTERS.decisions}[{q.RANGE}]))"


def _moved_most() -> Panel:
    rows = _every_router()
    shift = f"max by ({DEPLOYED_ROUTER}) ({_ROUTERS.shifts})"
    score = f"max by ({DEPLOYED_ROUTER}) ({_ROUTERS.drift()})"
    return table(
        "Routers that moved most",
        "The largest change in any route's share: the last 5 minutes against the baseline, or "
        "against the time range while there is none. A quiet router moves a lot by chance; the "
        "drift score allows for that, and alerts above 1.",
        DEPLOYED_ROUTER,
        [
            Column("Largest shift", q.filled(shift, rows), style.SHARE),
            Column("Drift score", q.filled(score, rows, "NaN"), style.DRIFT),
        ],
        empty="No router has reported",
    )


def _fallback_chart() -> Panel:
    rates = q.ratio(q.rate(_ROUTERS.failures, q.ROUTER), q.rate(_ROUTERS.decisions, q.ROUTER))
    return chart(
        "Fallback rate by router",
        "The share of each router's decisions that had an unknown label or raised.",
        rates,
        "{{graph}}: {{router}} after {{source}}",
        style.FALLBACK_RATE,
    )


def _lost_chart() -> Panel:
    return chart(
        "Lost routes per minute",
        "Raised: the exception ended the run. Dropped: LangGraph ignored the label and went on.",
        q.or_none(q.per_minute(_ROUTERS.lost, "action"), "action"),
        "{{action}}",
        style.NUMBER,
        colours={"raised": style.BROKEN, "dropped": style.BROKEN_OTHERWISE, "none": style.FINE},
        stacked=True,
    )


def _graphs() -> Panel:
    runs = q.count(RUNS, "graph")
    buckets = q.series("langgraph_run_duration_seconds_bucket", q.GRAPH)
    duration = q.percentile(0.95, q.growth(buckets, q.RANGE, "graph, le"))
    return table(
        "Graphs",
        "Each graph and subgraph over the time range. Click one for its routing or its loops.",
        "graph",
        [
            Column("Failed runs", q.filled(q.count(_FAILED_RUNS, "graph"), runs), style.BREAKAGES),
            Column("Violations", q.filled(q.count(VIOLATIONS, "graph"), runs), style.BREAKAGES),
            Column("Tool errors", q.filled(q.count(TOOL_ERRORS, "graph"), runs), style.MISHAPS),
            Column("Runs", runs, style.COUNT),
            Column("Duration, p95", q.filled(duration, runs, "NaN"), style.SECONDS),
        ],
        empty="No graph has reported runs",
    )


def _traffic_chart() -> Panel:
    return chart(
        "Runs per minute by graph",
        "A run counts when it ends. A name with a slash is a subgraph.",
        q.or_none(q.per_minute(RUNS, "graph"), "graph"),
        "{{graph}}",
        style.NUMBER,
    )


def _outcome_chart() -> Panel:
    return chart(
        "Runs per minute by outcome",
        "Interrupted runs wait for a person, and cancelled ones were stopped by their caller.",
        q.or_none(q.per_minute(RUNS, "outcome"), "outcome"),
        "{{outcome}}",
        style.NUMBER,
        colours={
            "completed|none": style.FINE,
            "interrupted": style.BY_DESIGN,
            "cancelled": style.NEUTRAL,
            "error": style.BROKEN,
            "recursion_limit": style.BROKEN_OTHERWISE,
        },
        stacked=True,
    )


def _telemetry() -> list[Panel]:
    unhooked = q.series("routewatch_info", 'hooks="unavailable"')
    return [
        stat(
            "Processes reporting",
            "Processes whose routewatch metrics are arriving now.",
            f"count({q.series('routewatch_info')} == 1)",
            style.COUNT,
        ),
        stat(
            "Processes without hooks",
            "routewatch cannot hook into their version of LangGraph, so they report less.",
            q.or_zero(f"count({unhooked} == 1)"),
            style.MISHAPS,
        ),
        stat(
            "Telemetry faults",
            "Faults of its own that routewatch swallowed in the time range. The agent went on, but "
            "counts may be short.",
            q.or_zero_in_range(q.count(q.series("routewatch_errors_total"))),
            style.MISHAPS,
        ),
    ]
