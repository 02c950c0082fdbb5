"""The pieces of PromQL and of alert templates that the rules share."""

from .layout import record
from .tuning import BACKLOG, BASELINE_DAYS, BASELINE_GAP

DEPLOYMENT = "cluster, namespace, job"
PROCESS = f"{DEPLOYMENT}, instance"
GRAPH = f"{DEPLOYMENT}, graph"
ROUTER = f"{GRAPH}, source, router"

NOW = "[5m] offset 30s"
BEFORE = "[1h] offset 1m30s"
WEEK = f"[{BASELINE_DAYS}d] offset {BASELINE_GAP - 1}m30s"
HALF_HOURLY = "and on () minute() % 30 == 0"

COUNTING = """
    Exact counts for each minute, summed over replicas. increase() would miss a series first
    seen at 1, so each counter is compared with itself a minute ago, and one that is new or has
    restarted counts in full. Counters are read 30s late, so that a sample still on its way is
    not skipped. Ranges over these counts end in 30s, so that [4m30s] holds exactly five minutes
    on both Prometheus 2 and 3.
"""


def name(minutes: int) -> str:
    """A window as people read it."""
    return f"{minutes}m" if minutes % 60 else f"{minutes // 60}h"


def total(series: str, minutes: int) -> str:
    """The sum of the last so many one-minute counts."""
    hours, rest = divmod(minutes - 1, 60)
    return f"sum_over_time({series}[{f'{hours}h' if hours else ''}{rest}m30s])"


def backlog(series: str, counter: str, unit: str) -> str:
    """The rule that marks a process whose first sample is history."""
    return record(
        series,
        f"sum by ({PROCESS}) (last_over_time({counter}{NOW})) > {BACKLOG}\n"
        f"unless sum by ({PROCESS}) (last_over_time({counter}{BEFORE}))",
        about=f"""
            A process first seen with over {BACKLOG} {unit} behind it has been running
            unobserved. Its totals are not news, so counting starts at its next minute.
        """,
    )


def new_counts(counter: str, by: str, *, skip: str = "", less: str = "") -> str:
    """What `counter`, less a histogram bucket `less`, gained in a minute.

    The first sample of a process in the backlog series `skip` is not counted.
    """

    def value(when: str) -> str:
        whole = f"last_over_time({counter}{when})"
        return f"({whole}\n    - ignoring (le) last_over_time({less}{when}))" if less else whole

    unless = f"\n    unless on ({PROCESS}) {skip}" if skip else ""
    return (
        f"sum by ({by}) (\n  {value(NOW)}\n    - {value(BEFORE)} >= 0\n  or {value(NOW)}{unless}\n)"
    )


def selector(labels: str) -> str:
    """Template text that sets `$this` to matchers for the alert's own labels.

    `%q` quotes each value, so that no name of a graph or node is ever read as PromQL.
    """
    names = labels.split(", ")
    matchers = ",".join(f"{label}=%q" for label in names)
    values = " ".join(f"$labels.{label}" for label in names)
    return f'{{{{- $this := printf "{matchers}"\n{values} -}}}}\n'
