"""Loops and depth: are runs going round more than they should, and where?"""

from scripts.dashboards import links, style
from scripts.dashboards import promql as q
from scripts.dashboards.page import Page
from scripts.dashboards.panels import Column, Panel, chart, heatmap, stat, table
from scripts.dashboards.signals import RUNS, runs_ending

_STEPS = "langgraph_run_steps"
_LOOPS = "langgraph_run_loops"
_USAGE = "langgraph_run_recursion_usage_ratio"
_REENTRIES = q.series("langgraph_loop_iterations_total", q.GRAPH)
_AT_LIMIT = runs_ending("recursion_limit")
_HEADROOM = style.SHARE.coloured(style.BROKEN, (0.2, style.COPING), (0.5, style.FINE))


def page() -> Page:
    loops = Page(links.LOOPS, "Loops and depth", "Loops and recursion depth of LangGraph runs.")
    loops.line(*_headlines(), height=4)
    loops.line(_graphs(), _looping_nodes())
    loops.heading("Loops")
    loops.line(
        heatmap(
            "Loops per run",
            "A run's loop count is the most re-entries of any one of its nodes. Each row holds the "
            "runs above the row below it.",
            _buckets(_LOOPS),
        ),
        _reentry_chart(),
    )
    loops.heading("Depth")
    loops.line(
        heatmap(
            "Steps per run",
            "Steps are what LangGraph's recursion limit counts. Each row holds the runs above the "
            "row below it.",
            _buckets(_STEPS),
        ),
        _headroom_chart(),
    )
    return loops


def _buckets(histogram: str, *matchers: str) -> str:
    return q.series(f"{histogram}_bucket", q.GRAPH, *matchers)


def _near_limit(by: str = "") -> str:
    measured = q.count(_buckets(_USAGE, 'le="+Inf"'), by)
    within = q.count(_buckets(_USAGE, 'le="0.8"'), by)
    return f"{measured} - {within}"


def _p95(histogram: str, window: str) -> str:
    """By graph. Steps and loops are whole, so a value inside a bucket is rounded up."""
    return f"ceil({q.percentile(0.95, q.growth(_buckets(histogram), window, 'graph, le'))})"


def _mean(histogram: str) -> str:
    total, runs = (q.series(f"{histogram}_{part}", q.GRAPH) for part in ("sum", "count"))
    return f"{q.count(total, 'graph')} / {q.count(runs, 'graph')}"


def _headlines() -> list[Panel]:
    headroom = f"1 - {q.percentile(0.99, q.growth(_buckets(_USAGE), q.NOW, 'graph, le'))}"
    idle = f"NaN * {q.REPORTING}"
    return [
        stat(
            "Runs that hit the limit",
            "Runs in the time range that LangGraph stopped at its recursion limit.",
            q.or_zero_in_range(q.count(_AT_LIMIT)),
            style.BREAKAGES,
        ),
        stat(
            "Runs over 80% of the limit",
            "Runs in the time range that used over 80% of their recursion limit, or all of it.",
            q.or_zero_in_range(_near_limit()),
            style.MISHAPS,
        ),
        stat(
            "Least headroom now",
            "How much of the recursion limit 99% of runs left unused in the last 5 minutes, in the "
            "graph with the least. The buckets cannot show more than about 90%.",
            f"min({headroom}) or {idle}",
            _HEADROOM,
        ),
        stat(
            "Steps now, p95",
            "95% of runs in the last 5 minutes took at most this many steps, in the deepest graph.",
            f"max({_p95(_STEPS, q.NOW)}) or {idle}",
            style.COUNT,
        ),
        stat(
            "Loops now, p95",
            "95% of runs in the last 5 minutes looped at most this often, in the graph that loops "
            "most.",
            f"max({_p95(_LOOPS, q.NOW)}) or {idle}",
            style.COUNT,
        ),
        stat(
            "Re-entries per minute",
            "Nodes running again within a run. Counted as it happens, so a run that is still "
            "spinning shows here before it shows anywhere else.",
            q.or_zero(q.per_minute(_REENTRIES)),
            style.NUMBER,
        ),
    ]


def _graphs() -> Panel:
    runs = q.count(RUNS, "graph")
    return table(
        "Depth by graph",
        "Runs that ended in the time range. Near the limit is over 80% of it.",
        "graph",
        [
            Column("Hit the limit", q.filled(q.count(_AT_LIMIT, "graph"), runs), style.BREAKAGES),
            Column("Near the limit", q.filled(_near_limit("graph"), runs), style.MISHAPS),
            Column("Mean steps", q.filled(_mean(_STEPS), runs, "NaN"), style.NUMBER),
            Column("Mean loops", q.filled(_mean(_LOOPS), runs, "NaN"), style.NUMBER),
            Column("Runs", runs, style.COUNT),
        ],
        empty="No graph has reported runs",
    )


def _looping_nodes() -> Panel:
    labels = "graph, graph_node"
    rows = f"({q.count(_REENTRIES, labels)} > 0)"
    per_run = f"{rows} / on (graph) group_left () ({q.count(RUNS, 'graph')} > 0)"
    return table(
        "Nodes that loop most",
        "How often each node ran again within a run, in the time range.",
        labels,
        [
            Column("Re-entries", rows, style.COUNT),
            Column(
                "Per run",
                q.filled(per_run, rows, "NaN"),
                style.Scale("short", 2, blank="No run ended"),
            ),
        ],
        empty="No node has looped",
    )


def _reentry_chart() -> Panel:
    return chart(
        "Re-entries per minute by node",
        "A line that climbs while traffic does not is a loop that has stopped ending.",
        q.or_none(q.per_minute(_REENTRIES, "graph, graph_node"), "graph_node"),
        "{{graph_node}} {{graph}}",
        style.NUMBER,
    )


def _headroom_chart() -> Panel:
    return chart(
        "Recursion headroom",
        "How much of the recursion limit 99% of runs leave unused. At 0 they are being stopped. "
        "The buckets cannot show more than about 90%.",
        f"1 - {q.percentile(0.99, q.rate(_buckets(_USAGE), 'graph, le'))}",
        "{{graph}}",
        style.SHARE,
    ).max(1)
