"""Routing: where does each router send its traffic, and what changed?"""

from dataclasses import replace

from scripts.dashboards import headlines, links, style
from scripts.dashboards import promql as q
from scripts.dashboards.page import Page, variable
from scripts.dashboards.panels import Column, Panel, chart, node_graph, stat, table
from scripts.dashboards.signals import DEPLOYED_ROUTE, TOOL_ERRORS, VIOLATIONS, Routers

_ROUTERS = Routers((q.GRAPH, q.chosen("source"), q.chosen("router")))
_ROUTE = f"{q.ROUTER}, route"
_TRANSITIONS = q.series("langgraph_transitions_total", q.GRAPH)
_NO_BASELINE = "No baseline: it takes the rule files, about 2 hours and 200 decisions"


def page() -> Page:
    in_graph = Routers((q.GRAPH,))
    after_node = Routers((q.GRAPH, q.chosen("source")))
    routing = Page(
        links.ROUTING,
        "Routing",
        "Route shares, fallbacks and drift for each LangGraph router.",
        [
            variable("source", "After node", in_graph.decisions),
            variable("router", "Router", after_node.decisions),
        ],
    )
    routing.line(
        headlines.fallback_rate(_ROUTERS),
        headlines.lost_routes(_ROUTERS),
        _drift_now(),
        _tool_error_count(),
        headlines.violations(),
        _decisions_now(),
        height=4,
    )
    routing.line(_fallbacks(), height=5)
    routing.line(_against_baseline())
    routing.heading("Decisions after $source", for_each="source")
    routing.line(_share_chart(), _fallback_chart(), _drift_chart())
    routing.heading("Slow routers and idle routes")
    routing.line(_latency_chart(), _never_taken())
    routing.heading("Tools and invariants")
    routing.line(_tools(), _tool_error_chart())
    routing.line(_invariants(), _violation_chart())
    routing.heading("The live graph")
    routing.line(_live_graph(), height=14)
    routing.line(_hops())
    return routing


def _drift_now() -> Panel:
    return stat(
        "Highest drift score",
        "How far the route mix or the fallback rate is from its baseline. The alerts fire above 1.",
        f"max({_ROUTERS.drift()}) or NaN * {q.REPORTING}",
        style.DRIFT,
    )


def _tool_error_count() -> Panel:
    return stat(
        "Tool errors",
        "Tool calls that failed in the time range, also those that the model was told about.",
        q.or_zero_in_range(q.count(TOOL_ERRORS)),
        style.MISHAPS,
    )


def _decisions_now() -> Panel:
    return stat(
        "Decisions per minute",
        "Decisions that the selected routers are making now.",
        q.or_zero(q.per_minute(_ROUTERS.decisions)),
        style.NUMBER,
    )


def _against_baseline() -> Panel:
    now = _ROUTERS.shares(q.NOW)
    in_range = _ROUTERS.shares(q.RANGE)
    rows = f"({in_range} > 0 or {_ROUTERS.baseline} > 0)"
    route_drift = _ROUTERS.drift('kind="route"')
    score = f"max by ({DEPLOYED_ROUTE}) ({route_drift})"
    return table(
        "Route shares: now against baseline",
        "Each route's share of its router's decisions. Now is the last 5 minutes. The baseline is "
        "learned by the rule files, over all replicas; until there is one, the shift is measured "
        "from the share over the time range.",
        DEPLOYED_ROUTE,
        [
            Column("Shift", q.filled(_ROUTERS.shifts, rows), style.SHARE),
            Column("Now", q.filled(now, rows, "NaN"), style.SHARE),
            Column(
                "Baseline",
                q.filled(_ROUTERS.baseline, rows, "NaN"),
                replace(style.SHARE, blank=style.DRIFT.blank),
            ),
            Column("Time range", q.filled(in_range, rows), style.SHARE),
            Column("Drift score", q.filled(score, rows, "NaN"), style.DRIFT),
        ],
        empty="No decisions in this time range",
    )


def _fallbacks() -> Panel:
    labels = f"{q.ROUTER}, reason, action"
    return table(
        "Fallbacks",
        "Decisions in the time range that had no proper route. Handled: something took over. "
        "Raised: the exception ended the run. Dropped: LangGraph ignored the label.",
        labels,
        [Column("Count", f"{q.count(_ROUTERS.fallbacks(), labels)} > 0", style.COUNT)],
        empty="No fallbacks",
    )


def _share_chart() -> Panel:
    decisions = _ROUTERS.decisions
    return chart(
        "Route shares",
        "Each route's share of its router's decisions. For the router `__tools__` the routes are "
        "the tools that the model chose.",
        q.share(q.rate(decisions, _ROUTE), q.rate(decisions, q.ROUTER), q.ROUTER),
        "{{route}} ({{router}} in {{graph}})",
        style.SHARE,
        colours={"__unknown__ .*": style.COPING, "__error__ .*": style.BROKEN},
    )


def _fallback_chart() -> Panel:
    decisions = q.rate(_ROUTERS.decisions)
    rates = q.share(q.rate(_ROUTERS.fallbacks(), "reason, action"), decisions, on="")
    none = q.labelled(f"0 * {decisions}", "reason", "none")
    return chart(
        "Fallback rate by reason and action",
        "As a share of the decisions after this node. Each dot is one fallback: click it to open "
        "its trace, which has the label that the router returned.",
        f"{rates} or on () {none}",
        "{{reason}} {{action}}",
        style.SHARE,
        colours={
            "none ?": style.FINE,
            ".* handled": style.COPING,
            ".* raised": style.BROKEN,
            ".* dropped": style.BROKEN_OTHERWISE,
            "catch_all .*": style.BY_DESIGN,
        },
        stacked=True,
        exemplars=True,
    )


def _drift_chart() -> Panel:
    return chart(
        "Drift score",
        "For each route, and for fallbacks as a whole. The alerts fire above the dashed line.",
        f"max by ({_ROUTE}, kind) ({_ROUTERS.drift()})",
        "{{kind}} {{route}} ({{router}} in {{graph}})",
        style.DRIFT,
    ).no_value(_NO_BASELINE)


def _latency_chart() -> Panel:
    buckets = q.series("langgraph_router_duration_seconds_bucket", *_ROUTERS.matchers)
    return chart(
        "Time in the router, p95",
        "95% of a router's calls take less than this. Gotos and tool choices have no router to "
        "time.",
        q.percentile(0.95, q.rate(buckets, f"{q.ROUTER}, le")),
        "{{graph}}: {{router}} after {{source}}",
        style.SECONDS,
    ).no_value("No router function has been timed")


def _never_taken() -> Panel:
    declared = Routers((*_ROUTERS.matchers, 'route!~"__(unknown|error|none|overflow)__"'))
    idle = f"{q.count(declared.decisions, _ROUTE)} == 0"
    busy = q.count(_ROUTERS.decisions, q.ROUTER)
    return table(
        "Routes never taken",
        "Declared routes that no decision took in the time range. The more decisions the router "
        "made, the more likely that the route is dead.",
        _ROUTE,
        [Column("Out of", f"({idle}) + ignoring (route) group_left () {busy}", style.COUNT)],
        empty="Every declared route was taken",
    )


def _tools() -> Panel:
    labels = "graph, tool"
    choices = q.count(Routers((q.GRAPH, 'router="__tools__"')).decisions, "graph, route")
    calls = q.total(f'label_replace({choices}, "tool", "$1", "route", "(.*)")', labels)
    errors = q.count(TOOL_ERRORS, labels)
    rows = f"({calls} > 0 or {errors} > 0)"
    return table(
        "Tools",
        "Calls and failures in the time range, in all nodes of the graph. `__unknown__` stands for "
        "tools that the model made up.",
        labels,
        [
            Column("Errors", q.filled(errors, rows), style.MISHAPS),
            Column("Error rate", q.filled(f"{errors} / ({calls} > 0)", rows), style.SHARE),
            Column("Calls", q.filled(calls, rows), style.COUNT),
        ],
        empty="No tool was called",
    )


def _tool_error_chart() -> Panel:
    return chart(
        "Tool errors per minute",
        "Failures of each tool, also those that the tool node turned into a message.",
        q.or_none(q.per_minute(TOOL_ERRORS, "graph, tool"), "tool"),
        "{{tool}} {{graph}}",
        style.NUMBER,
    )


def _invariants() -> Panel:
    labels = "graph, invariant"
    return table(
        "Invariants",
        "Each invariant of the graph, and how often it was broken in the time range.",
        labels,
        [Column("Violations", q.count(VIOLATIONS, labels), style.BREAKAGES)],
        empty="No invariants are declared",
    )


def _violation_chart() -> Panel:
    return chart(
        "Invariant violations per minute",
        "A violation never stops the run. Its trace shows the path that the run took.",
        q.or_none(q.per_minute(VIOLATIONS, "graph, invariant"), "invariant"),
        "{{invariant}} {{graph}}",
        style.NUMBER,
    )


def _live_graph() -> Panel:
    return (
        node_graph(
            "Paths through $graph",
            "The hops of the time range. A node shows how often it was entered; point at an edge "
            "for its count. Loops from a node to itself are in the table below.",
            f"{q.count(_TRANSITIONS, 'source, target')} > 0",
        )
        .repeat("graph")
        .repeat_direction("h")
        .max_per_row(2)
    )


def _hops() -> Panel:
    labels = "graph, source, target"
    return table(
        "Hops",
        "Every move from one node to the next in the time range, plain edges and each `Send` "
        "included.",
        labels,
        [Column("Count", f"{q.count(_TRANSITIONS, labels)} > 0", style.COUNT)],
        empty="No hops in this time range",
    )
