"""Each router's baseline, the drift score, and the two alerts on it."""

from collections.abc import Iterator

from . import tuning
from .layout import alert, record, section
from .promql import HALF_HOURLY, ROUTER, WEEK, name, selector, total
from .routers import SUBJECT

_PER_ROUTER = "ignoring (kind, route) group_left ()"
_PER_ROUTE = "ignoring (window) group_left ()"


def rules() -> Iterator[str]:
    yield from _baseline()
    yield from _windows()
    yield from _score()
    yield from _alerts()
    yield from _half_hours()


def _baseline() -> Iterator[str]:
    yield section(
        "The baseline",
        f"""
        What was normal over the last {tuning.BASELINE_DAYS} days, read from the half-hourly
        samples at the end of this file. The last {name(tuning.BASELINE_GAP)} is left out.
        """,
    )
    half_hours = f"count_over_time(langgraph:halfhour:decisions{WEEK})"
    yield record(
        "langgraph:baseline:decisions",
        f"""
        sum_over_time(langgraph:halfhour:decisions{WEEK}) >= {tuning.BASELINE_MIN_DECISIONS}
        and {half_hours} >= {tuning.BASELINE_MIN_HALF_HOURS}
        """,
        about="Until a router has this series it has no baseline, and cannot drift.",
    )
    yield record(
        "langgraph:baseline:share",
        f"""
        (sum_over_time(langgraph:halfhour:count{WEEK}) or 0 * langgraph:minute:count)
          / {_PER_ROUTER} langgraph:baseline:decisions
        """,
        about="The usual share of each route, and of fallbacks. A new route's is 0.",
    )
    prior, weight = tuning.BURSTINESS_PRIOR, tuning.BURSTINESS_PRIOR_WEIGHT
    yield record(
        "langgraph:baseline:burstiness",
        f"""
        clamp_min(
          (sum_over_time(langgraph:halfhour:observed_variance{WEEK}) + {prior} * {weight})
            / (sum_over_time(langgraph:halfhour:expected_variance{WEEK}) + {weight}),
          1
        )
        or 0 * langgraph:baseline:share + {prior}
        """,
        about=f"""
            How many decisions are worth one independent decision: a conversation tends to
            repeat its route. It starts at {prior} and follows the data.
        """,
    )
    quantile = tuning.WANDER_QUANTILE
    yield record(
        "langgraph:baseline:wander",
        f"""
        clamp_min(
          {tuning.WANDER_FACTOR} * quantile_over_time({quantile}, langgraph:halfhour:wander{WEEK})
            * {_PER_ROUTER}
              clamp_max({half_hours} / 48, 1)
          or 0 * langgraph:baseline:share,
          {tuning.WANDER_MIN}
        )
        + {_PER_ROUTER} {tuning.WANDER_FIRST_DAY} * clamp_min(
          1 - {half_hours} / 48, 0
        )
        """,
        about="""
            How far the share strays on an ordinary day, as a distance (see below). Until 48
            half hours have been seen, a fixed allowance stands in for part of it.
        """,
    )


def _windows() -> Iterator[str]:
    yield section(
        "Shares in each window",
        "Short windows catch a large shift fast. Long ones catch a small shift, or a quiet router.",
    )
    for minutes in tuning.WINDOWS:
        yield record(
            "langgraph:window:share",
            f"""
            {total("langgraph:minute:count", minutes)}
              / ignoring (kind, route, window) group_left ()
                langgraph:window:decisions{{window="{name(minutes)}"}}
            """,
            window=name(minutes),
        )


def _score() -> Iterator[str]:
    yield section(
        "The drift score",
        "score = the distance from the baseline / the distance that chance and wander explain",
    )
    yield record(
        "langgraph:window:distance",
        f"""
        2 * (
          asin(sqrt(clamp_max(langgraph:window:share, 1)))
            - {_PER_ROUTE} asin(sqrt(clamp_max(langgraph:baseline:share, 1)))
        )
        """,
        about="""
            How far the share is from its baseline, negative for a fall (Cohen's h). On this
            scale chance moves a rare route as much as a common one. From 50% to 60% is 0.2,
            and so is from 1% to 4%.
        """,
    )
    yield record(
        "langgraph:window:noise",
        f"""
        sqrt(
          (0 * langgraph:window:share + {_PER_ROUTE} langgraph:baseline:burstiness)
          * {_PER_ROUTER} (
            1 / langgraph:window:decisions
              + {_PER_ROUTE} 1 / langgraph:baseline:decisions
          )
        )
        """,
        about="The distance that chance alone gives so many decisions: one standard error.",
    )
    long_windows = "\n            ".join(
        f'or {errors} * langgraph:window:noise{{window="{name(minutes)}"}}'
        for minutes, errors in tuning.LONG_WINDOW_ERRORS.items()
    )
    yield record(
        "langgraph:window:tolerance",
        f"""
        sqrt(
          (
            {tuning.FALLBACK_ERRORS} * langgraph:window:noise{{kind="fallback"}}
            {long_windows}
            or {tuning.ERRORS} * langgraph:window:noise
          ) ^ 2
          + {_PER_ROUTE} langgraph:baseline:wander ^ 2
        )
        """,
        about="""
            The largest distance that is still normal. Chance gets fewer tries at fallbacks
            (one series, upward only) and at long windows, so they allow it less.
        """,
    )
    recoveries = "".join(_recovered(minutes) for minutes in tuning.RECOVERY_WINDOWS)
    yield record(
        "langgraph:window:score",
        f"""
        abs(langgraph:window:distance) / langgraph:window:tolerance
        # A shift of a point or two is not worth an alert, nor is a fall in fallbacks.
        and abs(langgraph:window:share - {_PER_ROUTE} langgraph:baseline:share) > {tuning.MIN_SHIFT}
        unless langgraph:window:distance{{kind="fallback"}} < 0{recoveries}
        """,
    )
    yield record(
        "langgraph:drift:score",
        "max without (window) (langgraph:window:score or 0 * langgraph:window:distance)",
        about="The highest score of any window. The alerts fire above 1.",
    )


def _recovered(minutes: int) -> str:
    longer = "|".join(name(other) for other in tuning.WINDOWS if other > minutes)
    old, new = f'{{window=~"{longer}"}}', f'{{window="{name(minutes)}"}}'
    return f"""
        # A shift is over once the last {name(minutes)} clearly shows less than half of it.
        unless (
          sgn(langgraph:window:distance{old}) * (
            langgraph:window:distance{old} / 2
              - {_PER_ROUTE} langgraph:window:distance{new}
          ) > {_PER_ROUTE} {tuning.RECOVERY_ERRORS} * langgraph:window:noise{new}
        )"""


def _alerts() -> Iterator[str]:
    yield section("Alerts on drift", "Each summary looks up the window with the highest score.")
    yield _alert(
        "LangGraphRouteDrift",
        "route",
        about="One alert for the router, naming each route that has moved.",
        news="left its usual mix.",
        what="Route {{ .Labels.route }}",
    )
    yield _alert(
        "LangGraphFallbackDrift",
        "fallback",
        about="Every kind of fallback counts here, catch_all included.",
        news="falls back more than usual.",
        what="The rate",
    )


def _alert(title: str, kind: str, *, about: str, news: str, what: str) -> str:
    worst = f"topk by (route) (1, langgraph:window:score{{%s,kind='{kind}'}} > 1)"
    usual = f"langgraph:baseline:share{{%s,kind='{kind}',route=%q}}"
    return alert(
        title,
        f'max without (kind, route) (langgraph:drift:score{{kind="{kind}"}}) > 1',
        about=about,
        severity="warning",
        wait=tuning.WAIT,
        keep=tuning.KEEP,
        summary=f"{selector(ROUTER)}{SUBJECT}\n{news}\n"
        f'{{{{- range printf "langgraph:window:share{{%s}} and\n{worst}"\n'
        '$this $this | query | sortByLabel "route" }}\n'
        f"{what} went from\n"
        f'{{{{ printf "{usual}" $this .Labels.route\n'
        "| query | first | value | humanizePercentage }}\n"
        "to {{ humanizePercentage .Value }} over the last {{ .Labels.window }}.\n"
        "{{- end }}",
    )


def _half_hours() -> Iterator[str]:
    yield section(
        "Samples for the baseline",
        "One sample every half hour, so that a week is cheap to read.",
    )
    yield record(
        "langgraph:halfhour:decisions",
        f"{total('langgraph:minute:decisions', 30)} > 0 {HALF_HOURLY}",
    )
    yield record(
        "langgraph:halfhour:count",
        f"{total('langgraph:minute:count', 30)}\n"
        "and ignoring (kind, route) langgraph:halfhour:decisions",
    )
    late = total("langgraph:minute:decisions", 15)
    yield record(
        "langgraph:halfhour:expected_variance",
        f"""
        langgraph:halfhour:count
        * (1 - langgraph:halfhour:count / {_PER_ROUTER} langgraph:halfhour:decisions)
        * {_PER_ROUTER} (
          {late} / langgraph:halfhour:decisions
          * (1 - {late} / langgraph:halfhour:decisions)
        ) > 0
        """,
        about="""
            Burstiness compares two variances. First, how unevenly a route's count would fall
            between the two quarters of the half hour, if decisions were independent.
        """,
    )
    yield record(
        "langgraph:halfhour:observed_variance",
        f"""
        langgraph:halfhour:expected_variance * clamp_max(
          (
            {total("langgraph:minute:count", 15)}
            - langgraph:halfhour:count * {_PER_ROUTER}
              ({late} / langgraph:halfhour:decisions)
          ) ^ 2 / langgraph:halfhour:expected_variance,
          {tuning.BURSTINESS_CAP}
        )
        """,
        about="Second, how unevenly it did fall. The cap keeps an incident from teaching much.",
    )
    yield record(
        "langgraph:halfhour:wander",
        f"""
        sum without (window) (
          abs(langgraph:window:distance{{window="{name(tuning.WANDER_WINDOW)}"}})
            - {tuning.WANDER_ERRORS} * langgraph:window:noise
        ) {HALF_HOURLY}
        """,
        about="The part of the distance from the baseline that chance does not explain.",
    )
