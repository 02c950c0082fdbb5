"""Each graph's usual loops and depth, and the alert on a rise in either."""

from collections.abc import Iterator

from . import tuning
from .layout import alert, record, section
from .promql import GRAPH, HALF_HOURLY, WEEK, name, new_counts, selector, total
from .runs import BACKLOG

_PER_GRAPH = "ignoring (measure) group_left ()"
_PER_MEASURE = "ignoring (window) group_left ()"


def rules() -> Iterator[str]:
    yield from _counts()
    yield from _baseline()
    yield from _alert()
    yield from _half_hours()


def _counts() -> Iterator[str]:
    yield section("Loops and depth", "Both are work done for each run, and are scored alike.")
    yield record("langgraph:minute:runs", new_counts("langgraph_runs_total", GRAPH, skip=BACKLOG))
    yield record(
        "langgraph:minute:work",
        new_counts("langgraph_loop_iterations_total", GRAPH, skip=BACKLOG)
        + "\nor 0 * langgraph:minute:runs",
        about="Re-entries of any node. They count as they happen, so a spinning run shows.",
        measure="loops",
    )
    yield record(
        "langgraph:minute:work",
        new_counts("langgraph_run_steps_sum", GRAPH, skip=BACKLOG),
        about="Steps, which count when their run ends.",
        measure="steps",
    )
    for series in ("runs", "work"):
        for minutes in tuning.LOOP_WINDOWS:
            yield record(
                f"langgraph:window:{series}",
                total(f"langgraph:minute:{series}", minutes),
                window=name(minutes),
            )


def _baseline() -> Iterator[str]:
    yield record(
        "langgraph:baseline:work_per_run",
        f"""
        sum_over_time(langgraph:halfhour:work{WEEK}) / {_PER_GRAPH} (
          sum_over_time(langgraph:halfhour:runs{WEEK}) >= {tuning.LOOP_MIN_RUNS}
        )
        """,
        about=f"""
            The mean over the last {tuning.BASELINE_DAYS} days, leaving out the last
            {name(tuning.BASELINE_GAP)}.
        """,
    )
    yield record(
        "langgraph:baseline:work_spread",
        f"""
        quantile_over_time({tuning.LOOP_SPREAD_QUANTILE}, langgraph:halfhour:work_spread{WEEK})
        and count_over_time(langgraph:halfhour:work_spread{WEEK}) >= {tuning.LOOP_MIN_HALF_HOURS}
        """,
        about="How much runs differ. Until a graph has this series, its loops cannot drift.",
    )


def _alert() -> Iterator[str]:
    usual = "langgraph:baseline:work_per_run"
    runs = "(0 * langgraph:window:work + ignoring (measure) group_left () langgraph:window:runs)"
    yield record(
        "langgraph:window:work_score",
        f"""
        (
          langgraph:window:work - {runs}
            * {_PER_MEASURE} {usual}
        ) / (
          {runs}
            * {_PER_MEASURE} ({tuning.LOOP_RISE} * {usual} + {tuning.LOOP_MIN_RISE})
          + sqrt({runs} + 1)
            * {_PER_MEASURE} ({tuning.LOOP_SPREADS} * langgraph:baseline:work_spread)
          + {tuning.LOOP_MARGIN}
        )
        """,
        about=f"""
            The work beyond what the finished runs explain, over what is allowed: a rise of
            {tuning.LOOP_RISE:.0%}, plus chance, plus {tuning.LOOP_MARGIN} for one long run.
            Nothing is divided by the runs, because while one spins there may be none.
        """,
    )
    recent = name(min(tuning.LOOP_WINDOWS))
    yield alert(
        "LangGraphLoopDrift",
        f"""
        max without (measure, window) (
          langgraph:window:work_score > 1
          and ignoring (window)
            langgraph:window:work_score{{window="{recent}"}} > {tuning.LOOP_STILL}
        )
        """,
        about=f"Some window scores over 1, and the last {recent} still shows a rise.",
        severity="warning",
        wait=tuning.WAIT,
        keep=tuning.KEEP,
        summary=selector(GRAPH) + "Graph {{ $labels.graph }} works harder than usual.\n"
        '{{- range printf "langgraph:window:work{%s} and\n'
        'topk by (measure) (1, langgraph:window:work_score{%s} > 1)"\n'
        '$this $this | query | sortByLabel "measure" }}\n'
        'The last {{ .Labels.window }} had {{ printf "%.0f" .Value }} {{ .Labels.measure }} and\n'
        '{{ printf "langgraph:window:runs{%s,window=%q}" $this .Labels.window\n'
        '| query | first | value | printf "%.0f" }} finished run(s); the baseline is\n'
        f'{{{{ printf "{usual}{{%s,measure=%q}}" $this .Labels.measure\n'
        '| query | first | value | printf "%.1f" }} a run.\n'
        "{{- end }}",
    )


def _half_hours() -> Iterator[str]:
    yield section(
        "Samples for the baseline",
        "One sample every half hour, so that a week is cheap to read.",
    )
    for series in ("runs", "work"):
        yield record(
            f"langgraph:halfhour:{series}",
            f"{total(f'langgraph:minute:{series}', 30)} {HALF_HOURLY}",
        )
    yield record(
        "langgraph:halfhour:work_spread",
        f"""
        abs(
          langgraph:halfhour:work
            - langgraph:baseline:work_per_run * {_PER_GRAPH} langgraph:halfhour:runs
        ) / {_PER_GRAPH} sqrt(langgraph:halfhour:runs > 0)
        """,
        about="The half hour's distance from the baseline, scaled to one run.",
    )
