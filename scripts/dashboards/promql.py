"""The pieces that the panels' queries are made of."""

DEPLOYMENT = "cluster, namespace, job"
ROUTER = "graph, source, router"

# Rates "now" read a fixed window, so that a fresh incident is not diluted by a long time range.
NOW = "5m"
RANGE = "$__range"


def chosen(label: str, *, or_absent: bool = False) -> str:
    """Match what is picked in the variable of the same name.

    Users name their graphs and nodes. Grafana's default escaping can leave a double quote as it
    is, which would end a quoted string, so these go regex-escaped into a raw string.
    """
    return f"{label}=~`${{{label}:regex}}{'|' if or_absent else ''}`"


GRAPH = chosen("graph")
_IN_DEPLOYMENT = ('cluster=~"$cluster"', 'namespace=~"$namespace"', 'job=~"$job"')


def recorded(name: str, *matchers: str) -> str:
    """Select a series that the rules write. They sum over replicas, so it has no `instance`."""
    return f"{name}{{{', '.join((*_IN_DEPLOYMENT, *matchers))}}}"


def series(name: str, *matchers: str) -> str:
    """Select a series that the library exports."""
    return recorded(name, 'instance=~"$instance"', *matchers)


REPORTING = f"group({series('routewatch_info')})"
_REPORTED = f"group(last_over_time({series('routewatch_info')}[{RANGE}]))"


def total(expression: str, by: str = "") -> str:
    return f"sum by ({by}) ({expression})" if by else f"sum({expression})"


def rate(counter: str, by: str = "") -> str:
    return total(f"rate({counter}[$__rate_interval])", by)


def per_minute(counter: str, by: str = "") -> str:
    return f"60 * {rate(counter, by)}"


def growth(counter: str, window: str, by: str = "") -> str:
    """About how much a counter grew. Good for ratios; to show a number, use `count`."""
    return total(f"increase({counter}[{window}])", by)


def count(counter: str, by: str = "") -> str:
    """How many events there were in the time range.

    `increase` extrapolates, and gives 0 for a counter first seen at 1, which is how a rare event
    often arrives. So subtract the value from before the range, and leave to `increase` only the
    series of processes that restarted.
    """
    last = f"last_over_time({counter}[{RANGE}])"
    before = f"last_over_time({counter}[1h] offset {RANGE})"
    restarted = f"resets({counter}[{RANGE}]) > 0"
    estimate = f"round(increase({counter}[{RANGE}]))"
    return total(f"({last} - {before} >= 0 or {last}) unless {restarted} or {estimate}", by)


def filled(expression: str, rows: str, value: str = "0") -> str:
    """Give every series of `rows` a value, and keep no others."""
    return f"(({expression}) and ({rows}) or {value} * ({rows}))"


def ratio(part: str, whole: str) -> str:
    """`part` over `whole`, with the same labels. It is 0 with no part or no traffic."""
    return f"({part} / ({whole} > 0) or 0 * {whole})"


def share(part: str, whole: str, on: str) -> str:
    """Each of several parts over their `whole`. It is 0 with no traffic."""
    return f"({part} / on ({on}) group_left () ({whole} > 0) or 0 * {part})"


def percentile(fraction: float, buckets: str) -> str:
    return f"histogram_quantile({fraction}, {buckets})"


def labelled(expression: str, label: str, text: str) -> str:
    return f'label_replace({expression}, "{label}", "{text}", "", "")'


def or_zero(expression: str) -> str:
    """0 while telemetry arrives, so that "No data" always means that it does not."""
    return f"({expression}) or 0 * {REPORTING}"


def or_none(rates: str, label: str) -> str:
    """The same for a chart: a line of zeros, called "none", wherever a rate could have been."""
    zero = f"0 * group(delta({series('routewatch_info')}[$__rate_interval]))"
    return f"({rates}) or on () {labelled(zero, label, 'none')}"


def or_zero_in_range(expression: str) -> str:
    """0 if telemetry arrived at any time in the range."""
    return f"({expression}) or 0 * {_REPORTED}"


def or_note(expression: str, note: str) -> str:
    """A row that says why a table is empty, unless the reason is that telemetry is missing."""
    return f"({expression}) or on () {labelled(f'0 * {_REPORTED}', 'note', note)}"
