# Alerts on whole runs: invariants, the recursion limit, and drift in loops and depth.
# docs/alerts.md explains the method and docs/runbook.md the response.
# Written by `python -m scripts.rules` in routewatch's source tree.
groups:
  - name: langgraph-runs
    # Keep this at 1m: the rules count minute by minute, in the order written.
    interval: 1m
    rules:
      # ---- Counts ------------------------------------------------------------------------------
      # Exact counts for each minute, summed over replicas. increase() would miss a series first
      # seen at 1, so each counter is compared with itself a minute ago, and one that is new or
      # has restarted counts in full. Counters are read 30s late, so that a sample still on its
      # way is not skipped. Ranges over these counts end in 30s, so that [4m30s] holds exactly
      # five minutes on both Prometheus 2 and 3.

      # A process first seen with over 1000 runs behind it has been running unobserved. Its totals
      # are not news, so counting starts at its next minute.
      - record: langgraph:backlog:runs
        expr: |
          sum by (cluster, namespace, job, instance) (last_over_time(langgraph_runs_total[5m] offset 30s)) > 1000
          unless sum by (cluster, namespace, job, instance) (last_over_time(langgraph_runs_total[1h] offset 1m30s))

      - record: langgraph:minute:violations
        expr: |
          sum by (cluster, namespace, job, graph, invariant) (
            last_over_time(langgraph_invariant_violations_total[5m] offset 30s)
              - last_over_time(langgraph_invariant_violations_total[1h] offset 1m30s) >= 0
            or last_over_time(langgraph_invariant_violations_total[5m] offset 30s)
              unless on (cluster, namespace, job, instance) langgraph:backlog:runs
          )

      # Runs that the recursion limit ended.
      - record: langgraph:minute:limit_runs
        expr: |
          sum by (cluster, namespace, job, graph) (
            last_over_time(langgraph_runs_total{outcome="recursion_limit"}[5m] offset 30s)
              - last_over_time(langgraph_runs_total{outcome="recursion_limit"}[1h] offset 1m30s) >= 0
            or last_over_time(langgraph_runs_total{outcome="recursion_limit"}[5m] offset 30s)
              unless on (cluster, namespace, job, instance) langgraph:backlog:runs
          )
        labels:
          limit: hit

      # Runs that used over 80% of their limit.
      - record: langgraph:minute:limit_runs
        expr: |
          sum by (cluster, namespace, job, graph) (
            (last_over_time(langgraph_run_recursion_usage_ratio_count[5m] offset 30s)
              - ignoring (le) last_over_time(langgraph_run_recursion_usage_ratio_bucket{le="0.8"}[5m] offset 30s))
              - (last_over_time(langgraph_run_recursion_usage_ratio_count[1h] offset 1m30s)
              - ignoring (le) last_over_time(langgraph_run_recursion_usage_ratio_bucket{le="0.8"}[1h] offset 1m30s)) >= 0
            or (last_over_time(langgraph_run_recursion_usage_ratio_count[5m] offset 30s)
              - ignoring (le) last_over_time(langgraph_run_recursion_usage_ratio_bucket{le="0.8"}[5m] offset 30s))
              unless on (cluster, namespace, job, instance) langgraph:backlog:runs
          )
        labels:
          limit: near

      # ---- Alerts that need no baseline --------------------------------------------------------

      # An invariant is a guarantee, so one violation is enough.
      - alert: LangGraphInvariantViolated
        expr: |
          sum_over_time(langgraph:minute:violations[14m30s]) > 0
        labels:
          severity: critical
        annotations:
          summary: >-
            Graph {{ $labels.graph }} broke its invariant
            "{{ $labels.invariant }}" {{ printf "%.0f" $value }} time(s) in the last 15m.
          runbook: docs/runbook.md#langgraphinvariantviolated

      # One alert for the graph: runs that hit the limit, or else runs that came near it.
      - alert: LangGraphRecursionLimit
        expr: |
          sum_over_time(langgraph:minute:limit_runs{limit="hit"}[14m30s]) > 0
          or ignoring (limit) sum_over_time(langgraph:minute:limit_runs{limit="near"}[14m30s]) > 0
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ printf "%.0f" $value }} run(s) of graph {{ $labels.graph }}
            {{ if eq $labels.limit "hit" }}hit{{ else }}used over 80% of{{ end }}
            the recursion limit in the last 15m.
          runbook: docs/runbook.md#langgraphrecursionlimit

      # ---- Loops and depth ---------------------------------------------------------------------
      # Both are work done for each run, and are scored alike.

      - record: langgraph:minute:runs
        expr: |
          sum by (cluster, namespace, job, graph) (
            last_over_time(langgraph_runs_total[5m] offset 30s)
              - last_over_time(langgraph_runs_total[1h] offset 1m30s) >= 0
            or last_over_time(langgraph_runs_total[5m] offset 30s)
              unless on (cluster, namespace, job, instance) langgraph:backlog:runs
          )

      # Re-entries of any node. They count as they happen, so a spinning run shows.
      - record: langgraph:minute:work
        expr: |
          sum by (cluster, namespace, job, graph) (
            last_over_time(langgraph_loop_iterations_total[5m] offset 30s)
              - last_over_time(langgraph_loop_iterations_total[1h] offset 1m30s) >= 0
            or last_over_time(langgraph_loop_iterations_total[5m] offset 30s)
              unless on (cluster, namespace, job, instance) langgraph:backlog:runs
          )
          or 0 * langgraph:minute:runs
        labels:
          measure: loops

      # Steps, which count when their run ends.
      - record: langgraph:minute:work
        expr: |
          sum by (cluster, namespace, job, graph) (
            last_over_time(langgraph_run_steps_sum[5m] offset 30s)
              - last_over_time(langgraph_run_steps_sum[1h] offset 1m30s) >= 0
            or last_over_time(langgraph_run_steps_sum[5m] offset 30s)
              unless on (cluster, namespace, job, instance) langgraph:backlog:runs
          )
        labels:
          measure: steps

      - record: langgraph:window:runs
        expr: |
          sum_over_time(langgraph:minute:runs[14m30s])
        labels:
          window: 15m

      - record: langgraph:window:runs
        expr: |
          sum_over_time(langgraph:minute:runs[1h59m30s])
        labels:
          window: 2h

      - record: langgraph:window:work
        expr: |
          sum_over_time(langgraph:minute:work[14m30s])
        labels:
          window: 15m

      - record: langgraph:window:work
        expr: |
          sum_over_time(langgraph:minute:work[1h59m30s])
        labels:
          window: 2h

      # The mean over the last 7 days, leaving out the last 1h.
      - record: langgraph:baseline:work_per_run
        expr: |
          sum_over_time(langgraph:halfhour:work[7d] offset 59m30s) / ignoring (measure) group_left () (
            sum_over_time(langgraph:halfhour:runs[7d] offset 59m30s) >= 50
          )

      # How much runs differ. Until a graph has this series, its loops cannot drift.
      - record: langgraph:baseline:work_spread
        expr: |
          quantile_over_time(0.9, langgraph:halfhour:work_spread[7d] offset 59m30s)
          and count_over_time(langgraph:halfhour:work_spread[7d] offset 59m30s) >= 4

      # The work beyond what the finished runs explain, over what is allowed: a rise of 50%, plus
      # chance, plus 150 for one long run. Nothing is divided by the runs, because while one spins
      # there may be none.
      - record: langgraph:window:work_score
        expr: |
          (
            langgraph:window:work - (0 * langgraph:window:work + ignoring (measure) group_left () langgraph:window:runs)
              * ignoring (window) group_left () langgraph:baseline:work_per_run
          ) / (
            (0 * langgraph:window:work + ignoring (measure) group_left () langgraph:window:runs)
              * ignoring (window) group_left () (0.5 * langgraph:baseline:work_per_run + 0.1)
            + sqrt((0 * langgraph:window:work + ignoring (measure) group_left () langgraph:window:runs) + 1)
              * ignoring (window) group_left () (3 * langgraph:baseline:work_spread)
            + 150
          )

      # Some window scores over 1, and the last 15m still shows a rise.
      - alert: LangGraphLoopDrift
        expr: |
          max without (measure, window) (
            langgraph:window:work_score > 1
            and ignoring (window)
              langgraph:window:work_score{window="15m"} > 0.25
          )
        for: 2m
        keep_firing_for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{- $this := printf "cluster=%q,namespace=%q,job=%q,graph=%q"
            $labels.cluster $labels.namespace $labels.job $labels.graph -}}
            Graph {{ $labels.graph }} works harder than usual.
            {{- range printf "langgraph:window:work{%s} and
            topk by (measure) (1, langgraph:window:work_score{%s} > 1)"
            $this $this | query | sortByLabel "measure" }}
            The last {{ .Labels.window }} had {{ printf "%.0f" .Value }} {{ .Labels.measure }} and
            {{ printf "langgraph:window:runs{%s,window=%q}" $this .Labels.window
            | query | first | value | printf "%.0f" }} finished run(s); the baseline is
            {{ printf "langgraph:baseline:work_per_run{%s,measure=%q}" $this .Labels.measure
            | query | first | value | printf "%.1f" }} a run.
            {{- end }}
          runbook: docs/runbook.md#langgraphloopdrift

      # ---- Samples for the baseline ------------------------------------------------------------
      # One sample every half hour, so that a week is cheap to read.

      - record: langgraph:halfhour:runs
        expr: |
          sum_over_time(langgraph:minute:runs[29m30s]) and on () minute() % 30 == 0

      - record: langgraph:halfhour:work
        expr: |
          sum_over_time(langgraph:minute:work[29m30s]) and on () minute() % 30 == 0

      # The half hour's distance from the baseline, scaled to one run.
      - record: langgraph:halfhour:work_spread
        expr: |
          abs(
            langgraph:halfhour:work
              - langgraph:baseline:work_per_run * ignoring (measure) group_left () langgraph:halfhour:runs
          ) / ignoring (measure) group_left () sqrt(langgraph:halfhour:runs > 0)
