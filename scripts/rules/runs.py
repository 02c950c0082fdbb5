"""Counts for each graph, and the alerts on single runs."""

from collections.abc import Iterator

from .layout import alert, record, section
from .promql import COUNTING, GRAPH, backlog, name, new_counts, total
from .tuning import EVENT_WINDOW

BACKLOG = "langgraph:backlog:runs"

_COUNT = '{{ printf "%.0f" $value }}'
_LATELY = f"in the last {name(EVENT_WINDOW)}"


def rules() -> Iterator[str]:
    yield section("Counts", COUNTING)
    yield backlog(BACKLOG, "langgraph_runs_total", "runs")
    yield record(
        "langgraph:minute:violations",
        new_counts("langgraph_invariant_violations_total", f"{GRAPH}, invariant", skip=BACKLOG),
    )
    yield record(
        "langgraph:minute:limit_runs",
        new_counts('langgraph_runs_total{outcome="recursion_limit"}', GRAPH, skip=BACKLOG),
        about="Runs that the recursion limit ended.",
        limit="hit",
    )
    usage = "langgraph_run_recursion_usage_ratio"
    yield record(
        "langgraph:minute:limit_runs",
        new_counts(f"{usage}_count", GRAPH, skip=BACKLOG, less=f'{usage}_bucket{{le="0.8"}}'),
        about="Runs that used over 80% of their limit.",
        limit="near",
    )

    yield section("Alerts that need no baseline")
    yield alert(
        "LangGraphInvariantViolated",
        f"{total('langgraph:minute:violations', EVENT_WINDOW)} > 0",
        about="An invariant is a guarantee, so one violation is enough.",
        severity="critical",
        summary="Graph {{ $labels.graph }} broke its invariant\n"
        f'"{{{{ $labels.invariant }}}}" {_COUNT} time(s) {_LATELY}.',
    )
    hit = total('langgraph:minute:limit_runs{limit="hit"}', EVENT_WINDOW)
    near = total('langgraph:minute:limit_runs{limit="near"}', EVENT_WINDOW)
    yield alert(
        "LangGraphRecursionLimit",
        f"{hit} > 0\nor ignoring (limit) {near} > 0",
        about="One alert for the graph: runs that hit the limit, or else runs that came near it.",
        severity="warning",
        summary=f"{_COUNT} run(s) of graph {{{{ $labels.graph }}}}\n"
        '{{ if eq $labels.limit "hit" }}hit{{ else }}used over 80% of{{ end }}\n'
        f"the recursion limit {_LATELY}.",
    )
