"""The alerts on the library itself."""

from collections.abc import Iterator

from .layout import alert, record, section
from .promql import COUNTING, DEPLOYMENT, name, new_counts, total
from .tuning import EVENT_WINDOW, WAIT


def rules() -> Iterator[str]:
    yield section("Faults", COUNTING)
    yield record(
        "langgraph:minute:faults",
        new_counts("routewatch_errors_total", f"{DEPLOYMENT}, component"),
    )
    yield alert(
        "LangGraphTelemetryFaults",
        f"{total('langgraph:minute:faults', EVENT_WINDOW)} > 0",
        about="routewatch caught a fault of its own. The agent went on, but counts may be short.",
        severity="warning",
        summary='routewatch swallowed {{ printf "%.0f" $value }} fault(s) in\n'
        "{{ $labels.component }} in job {{ $labels.job }}\n"
        f"in the last {name(EVENT_WINDOW)}.",
        cause="errors",
    )
    yield alert(
        "LangGraphTelemetryFaults",
        f"count by ({DEPLOYMENT}, version, langgraph_version) (\n"
        '  routewatch_info{hooks="unavailable"} == 1\n)',
        about="routewatch cannot hook into this version of LangGraph.",
        severity="warning",
        wait=WAIT,
        summary="routewatch {{ $labels.version }} cannot hook into LangGraph\n"
        "{{ $labels.langgraph_version }} in {{ $value }} process(es) of job {{ $labels.job }}.",
        cause="hooks",
    )

    yield section("Silence")
    yield record(
        "langgraph:deployment:last_seen",
        f"max by ({DEPLOYMENT}) (timestamp(routewatch_info))",
        about="When any replica last reported. Metrics pushed over OTLP have no `up` to ask.",
    )
    yield alert(
        "LangGraphTelemetryMissing",
        "time() - max_over_time(langgraph:deployment:last_seen[1d]) > 5 * 60",
        about="Every replica has been silent for five minutes. After a day it counts as retired.",
        severity="warning",
        wait=WAIT,
        summary="Job {{ $labels.job }} has sent no routewatch metrics for\n"
        "{{ humanizeDuration $value }}.",
    )
