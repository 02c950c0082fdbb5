# Alerts on routers: lost routes, fallbacks, and drift in the mix of routes. docs/alerts.md
# explains the method and docs/runbook.md the response.
# Written by `python -m scripts.rules` in routewatch's source tree.
groups:
  - name: langgraph-routing
    # Keep this at 1m: the rules count minute by minute, in the order written.
    interval: 1m
    rules:
      # ---- Counts ------------------------------------------------------------------------------
      # Exact counts for each minute, summed over replicas. increase() would miss a series first
      # seen at 1, so each counter is compared with itself a minute ago, and one that is new or
      # has restarted counts in full. Counters are read 30s late, so that a sample still on its
      # way is not skipped. Ranges over these counts end in 30s, so that [4m30s] holds exactly
      # five minutes on both Prometheus 2 and 3.

      # A process first seen with over 1000 decisions behind it has been running unobserved. Its
      # totals are not news, so counting starts at its next minute.
      - record: langgraph:backlog:decisions
        expr: |
          sum by (cluster, namespace, job, instance) (last_over_time(langgraph_route_decisions_total[5m] offset 30s)) > 1000
          unless sum by (cluster, namespace, job, instance) (last_over_time(langgraph_route_decisions_total[1h] offset 1m30s))

      # Decisions for each route. A route of the baseline whose series is gone counts 0.
      - record: langgraph:minute:count
        expr: |
          sum by (cluster, namespace, job, graph, source, router, route) (
            last_over_time(langgraph_route_decisions_total[5m] offset 30s)
              - last_over_time(langgraph_route_decisions_total[1h] offset 1m30s) >= 0
            or last_over_time(langgraph_route_decisions_total[5m] offset 30s)
              unless on (cluster, namespace, job, instance) langgraph:backlog:decisions
          )
          or 0 * sum without (kind) (langgraph:baseline:share{kind="route"} > 0)
        labels:
          kind: route

      - record: langgraph:minute:decisions
        expr: |
          sum without (kind, route) (langgraph:minute:count{kind="route"})

      - record: langgraph:minute:fallbacks
        expr: |
          sum by (cluster, namespace, job, graph, source, router, reason, action) (
            last_over_time(langgraph_route_fallbacks_total[5m] offset 30s)
              - last_over_time(langgraph_route_fallbacks_total[1h] offset 1m30s) >= 0
            or last_over_time(langgraph_route_fallbacks_total[5m] offset 30s)
              unless on (cluster, namespace, job, instance) langgraph:backlog:decisions
          )

      # All fallbacks together, scored for drift as if they were one more route.
      - record: langgraph:minute:count
        expr: |
          sum without (reason, action) (langgraph:minute:fallbacks)
          or 0 * langgraph:minute:decisions
        labels:
          kind: fallback

      # ---- Decisions in each window ------------------------------------------------------------
      # A window with no traffic has no series.

      - record: langgraph:window:decisions
        expr: |
          sum_over_time(langgraph:minute:decisions[4m30s]) > 0
        labels:
          window: 5m

      - record: langgraph:window:decisions
        expr: |
          sum_over_time(langgraph:minute:decisions[14m30s]) > 0
        labels:
          window: 15m

      - record: langgraph:window:decisions
        expr: |
          sum_over_time(langgraph:minute:decisions[29m30s]) > 0
        labels:
          window: 30m

      - record: langgraph:window:decisions
        expr: |
          sum_over_time(langgraph:minute:decisions[59m30s]) > 0
        labels:
          window: 1h

      - record: langgraph:window:decisions
        expr: |
          sum_over_time(langgraph:minute:decisions[1h59m30s]) > 0
        labels:
          window: 2h

      - record: langgraph:window:decisions
        expr: |
          sum_over_time(langgraph:minute:decisions[3h59m30s]) > 0
        labels:
          window: 4h

      - record: langgraph:window:decisions
        expr: |
          sum_over_time(langgraph:minute:decisions[11h59m30s]) > 0
        labels:
          window: 12h

      # ---- Fallbacks in each window ------------------------------------------------------------
      # Without catch_all, which can be large and healthy.

      - record: langgraph:window:failures
        expr: |
          sum without (reason, action) (
            sum_over_time(langgraph:minute:fallbacks{reason!="catch_all"}[4m30s])
          )
        labels:
          window: 5m

      - record: langgraph:window:failures
        expr: |
          sum without (reason, action) (
            sum_over_time(langgraph:minute:fallbacks{reason!="catch_all"}[29m30s])
          )
        labels:
          window: 30m

      - record: langgraph:window:failures
        expr: |
          sum without (reason, action) (
            sum_over_time(langgraph:minute:fallbacks{reason!="catch_all"}[3h59m30s])
          )
        labels:
          window: 4h

      # ---- Alerts that need no baseline --------------------------------------------------------

      # A decision led nowhere, and nothing took over.
      - alert: LangGraphRouteLost
        expr: |
          sum_over_time(langgraph:minute:fallbacks{action=~"raised|dropped"}[14m30s]) > 0
        labels:
          severity: warning
        annotations:
          summary: >-
            Router {{ $labels.router }} after {{ $labels.source }} in {{ $labels.graph }}
            lost {{ printf "%.0f" $value }} route(s) in the last 15m
            ({{ $labels.reason }}, {{ $labels.action }}).
          runbook: docs/runbook.md#langgraphroutelost

      # Over 15% of decisions are falling back now, and some window holds 20 fallbacks more than
      # that, so it is not one unlucky conversation.
      - alert: LangGraphFallbackHigh
        expr: |
          sum without (window) (
            langgraph:window:failures{window="5m"} / langgraph:window:decisions
          ) > 0.15
          and ignoring (window) (
            langgraph:window:failures
              > 0.15 * langgraph:window:decisions + 20
          )
        for: 2m
        keep_firing_for: 15m
        labels:
          severity: critical
        annotations:
          summary: >-
            Router {{ $labels.router }} after {{ $labels.source }} in {{ $labels.graph }}
            fell back on {{ humanizePercentage $value }} of its decisions in the last 5m.
          runbook: docs/runbook.md#langgraphfallbackhigh

      # ---- The baseline ------------------------------------------------------------------------
      # What was normal over the last 7 days, read from the half-hourly samples at the end of this
      # file. The last 1h is left out.

      # Until a router has this series it has no baseline, and cannot drift.
      - record: langgraph:baseline:decisions
        expr: |
          sum_over_time(langgraph:halfhour:decisions[7d] offset 59m30s) >= 200
          and count_over_time(langgraph:halfhour:decisions[7d] offset 59m30s) >= 2

      # The usual share of each route, and of fallbacks. A new route's is 0.
      - record: langgraph:baseline:share
        expr: |
          (sum_over_time(langgraph:halfhour:count[7d] offset 59m30s) or 0 * langgraph:minute:count)
            / ignoring (kind, route) group_left () langgraph:baseline:decisions

      # How many decisions are worth one independent decision: a conversation tends to repeat its
      # route. It starts at 4 and follows the data.
      - record: langgraph:baseline:burstiness
        expr: |
          clamp_min(
            (sum_over_time(langgraph:halfhour:observed_variance[7d] offset 59m30s) + 4 * 25)
              / (sum_over_time(langgraph:halfhour:expected_variance[7d] offset 59m30s) + 25),
            1
          )
          or 0 * langgraph:baseline:share + 4

      # How far the share strays on an ordinary day, as a distance (see below). Until 48 half
      # hours have been seen, a fixed allowance stands in for part of it.
      - record: langgraph:baseline:wander
        expr: |
          clamp_min(
            2.8 * quantile_over_time(0.75, langgraph:halfhour:wander[7d] offset 59m30s)
              * ignoring (kind, route) group_left ()
                clamp_max(count_over_time(langgraph:halfhour:decisions[7d] offset 59m30s) / 48, 1)
            or 0 * langgraph:baseline:share,
            0.12
          )
          + ignoring (kind, route) group_left () 0.15 * clamp_min(
            1 - count_over_time(langgraph:halfhour:decisions[7d] offset 59m30s) / 48, 0
          )

      # ---- Shares in each window ---------------------------------------------------------------
      # Short windows catch a large shift fast. Long ones catch a small shift, or a quiet router.

      - record: langgraph:window:share
        expr: |
          sum_over_time(langgraph:minute:count[4m30s])
            / ignoring (kind, route, window) group_left ()
              langgraph:window:decisions{window="5m"}
        labels:
          window: 5m

      - record: langgraph:window:share
        expr: |
          sum_over_time(langgraph:minute:count[14m30s])
            / ignoring (kind, route, window) group_left ()
              langgraph:window:decisions{window="15m"}
        labels:
          window: 15m

      - record: langgraph:window:share
        expr: |
          sum_over_time(langgraph:minute:count[29m30s])
            / ignoring (kind, route, window) group_left ()
              langgraph:window:decisions{window="30m"}
        labels:
          window: 30m

      - record: langgraph:window:share
        expr: |
          sum_over_time(langgraph:minute:count[59m30s])
            / ignoring (kind, route, window) group_left ()
              langgraph:window:decisions{window="1h"}
        labels:
          window: 1h

      - record: langgraph:window:share
        expr: |
          sum_over_time(langgraph:minute:count[1h59m30s])
            / ignoring (kind, route, window) group_left ()
              langgraph:window:decisions{window="2h"}
        labels:
          window: 2h

      - record: langgraph:window:share
        expr: |
          sum_over_time(langgraph:minute:count[3h59m30s])
            / ignoring (kind, route, window) group_left ()
              langgraph:window:decisions{window="4h"}
        labels:
          window: 4h

      - record: langgraph:window:share
        expr: |
          sum_over_time(langgraph:minute:count[11h59m30s])
            / ignoring (kind, route, window) group_left ()
              langgraph:window:decisions{window="12h"}
        labels:
          window: 12h

      # ---- The drift score ---------------------------------------------------------------------
      # score = the distance from the baseline / the distance that chance and wander explain

      # How far the share is from its baseline, negative for a fall (Cohen's h). On this scale
      # chance moves a rare route as much as a common one. From 50% to 60% is 0.2, and so is from
      # 1% to 4%.
      - record: langgraph:window:distance
        expr: |
          2 * (
            asin(sqrt(clamp_max(langgraph:window:share, 1)))
              - ignoring (window) group_left () asin(sqrt(clamp_max(langgraph:baseline:share, 1)))
          )

      # The distance that chance alone gives so many decisions: one standard error.
      - record: langgraph:window:noise
        expr: |
          sqrt(
            (0 * langgraph:window:share + ignoring (window) group_left () langgraph:baseline:burstiness)
            * ignoring (kind, route) group_left () (
              1 / langgraph:window:decisions
                + ignoring (window) group_left () 1 / langgraph:baseline:decisions
            )
          )

      # The largest distance that is still normal. Chance gets fewer tries at fallbacks (one
      # series, upward only) and at long windows, so they allow it less.
      - record: langgraph:window:tolerance
        expr: |
          sqrt(
            (
              4.3 * langgraph:window:noise{kind="fallback"}
              or 5.5 * langgraph:window:noise{window="1h"}
              or 5.5 * langgraph:window:noise{window="4h"}
              or 4.4 * langgraph:window:noise{window="12h"}
              or 5.9 * langgraph:window:noise
            ) ^ 2
            + ignoring (window) group_left () langgraph:baseline:wander ^ 2
          )

      - record: langgraph:window:score
        expr: |
          abs(langgraph:window:distance) / langgraph:window:tolerance
          # A shift of a point or two is not worth an alert, nor is a fall in fallbacks.
          and abs(langgraph:window:share - ignoring (window) group_left () langgraph:baseline:share) > 0.02
          unless langgraph:window:distance{kind="fallback"} < 0
          # A shift is over once the last 15m clearly shows less than half of it.
          unless (
            sgn(langgraph:window:distance{window=~"30m|1h|2h|4h|12h"}) * (
              langgraph:window:distance{window=~"30m|1h|2h|4h|12h"} / 2
                - ignoring (window) group_left () langgraph:window:distance{window="15m"}
            ) > ignoring (window) group_left () 2 * langgraph:window:noise{window="15m"}
          )
          # A shift is over once the last 2h clearly shows less than half of it.
          unless (
            sgn(langgraph:window:distance{window=~"4h|12h"}) * (
              langgraph:window:distance{window=~"4h|12h"} / 2
                - ignoring (window) group_left () langgraph:window:distance{window="2h"}
            ) > ignoring (window) group_left () 2 * langgraph:window:noise{window="2h"}
          )

      # The highest score of any window. The alerts fire above 1.
      - record: langgraph:drift:score
        expr: |
          max without (window) (langgraph:window:score or 0 * langgraph:window:distance)

      # ---- Alerts on drift ---------------------------------------------------------------------
      # Each summary looks up the window with the highest score.

      # One alert for the router, naming each route that has moved.
      - alert: LangGraphRouteDrift
        expr: |
          max without (kind, route) (langgraph:drift:score{kind="route"}) > 1
        for: 2m
        keep_firing_for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{- $this := printf "cluster=%q,namespace=%q,job=%q,graph=%q,source=%q,router=%q"
            $labels.cluster $labels.namespace $labels.job $labels.graph $labels.source $labels.router -}}
            Router {{ $labels.router }} after {{ $labels.source }} in {{ $labels.graph }}
            left its usual mix.
            {{- range printf "langgraph:window:share{%s} and
            topk by (route) (1, langgraph:window:score{%s,kind='route'} > 1)"
            $this $this | query | sortByLabel "route" }}
            Route {{ .Labels.route }} went from
            {{ printf "langgraph:baseline:share{%s,kind='route',route=%q}" $this .Labels.route
            | query | first | value | humanizePercentage }}
            to {{ humanizePercentage .Value }} over the last {{ .Labels.window }}.
            {{- end }}
          runbook: docs/runbook.md#langgraphroutedrift

      # Every kind of fallback counts here, catch_all included.
      - alert: LangGraphFallbackDrift
        expr: |
          max without (kind, route) (langgraph:drift:score{kind="fallback"}) > 1
        for: 2m
        keep_firing_for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{- $this := printf "cluster=%q,namespace=%q,job=%q,graph=%q,source=%q,router=%q"
            $labels.cluster $labels.namespace $labels.job $labels.graph $labels.source $labels.router -}}
            Router {{ $labels.router }} after {{ $labels.source }} in {{ $labels.graph }}
            falls back more than usual.
            {{- range printf "langgraph:window:share{%s} and
            topk by (route) (1, langgraph:window:score{%s,kind='fallback'} > 1)"
            $this $this | query | sortByLabel "route" }}
            The rate went from
            {{ printf "langgraph:baseline:share{%s,kind='fallback',route=%q}" $this .Labels.route
            | query | first | value | humanizePercentage }}
            to {{ humanizePercentage .Value }} over the last {{ .Labels.window }}.
            {{- end }}
          runbook: docs/runbook.md#langgraphfallbackdrift

      # ---- Samples for the baseline ------------------------------------------------------------
      # One sample every half hour, so that a week is cheap to read.

      - record: langgraph:halfhour:decisions
        expr: |
          sum_over_time(langgraph:minute:decisions[29m30s]) > 0 and on () minute() % 30 == 0

      - record: langgraph:halfhour:count
        expr: |
          sum_over_time(langgraph:minute:count[29m30s])
          and ignoring (kind, route) langgraph:halfhour:decisions

      # Burstiness compares two variances. First, how unevenly a route's count would fall between
      # the two quarters of the half hour, if decisions were independent.
      - record: langgraph:halfhour:expected_variance
        expr: |
          langgraph:halfhour:count
          * (1 - langgraph:halfhour:count / ignoring (kind, route) group_left () langgraph:halfhour:decisions)
          * ignoring (kind, route) group_left () (
            sum_over_time(langgraph:minute:decisions[14m30s]) / langgraph:halfhour:decisions
            * (1 - sum_over_time(langgraph:minute:decisions[14m30s]) / langgraph:halfhour:decisions)
          ) > 0

      # Second, how unevenly it did fall. The cap keeps an incident from teaching much.
      - record: langgraph:halfhour:observed_variance
        expr: |
          langgraph:halfhour:expected_variance * clamp_max(
            (
              sum_over_time(langgraph:minute:count[14m30s])
              - langgraph:halfhour:count * ignoring (kind, route) group_left ()
                (sum_over_time(langgraph:minute:decisions[14m30s]) / langgraph:halfhour:decisions)
            ) ^ 2 / langgraph:halfhour:expected_variance,
            50
          )

      # The part of the distance from the baseline that chance does not explain.
      - record: langgraph:halfhour:wander
        expr: |
          sum without (window) (
            abs(langgraph:window:distance{window="4h"})
              - 1 * langgraph:window:noise
          ) and on () minute() % 30 == 0
