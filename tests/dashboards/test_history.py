"""Panels that need hours of history, run by promtool on made-up series and the shipped rules."""

import subprocess

import pytest
import yaml

from tests.dashboards import grafana
from tests.support.programs import program

pytestmark = [pytest.mark.programs, pytest.mark.parametrize("promtool", ["promtool", "promtool3"])]

ROUTER = 'graph="g", source="s", router="r"'


def expect(page, title, column, at, samples, *, shown="{}", **picks):
    """`shown` reshapes the result, since promtool compares labels and floats exactly."""
    panel = grafana.panel(page, title)
    target = grafana.columns(panel)[column] if column else panel["targets"][0]
    query = grafana.fill_query(page, target["expr"], picks, rate_interval="4m")
    return {
        "expr": shown.format(f"({query})"),
        "eval_time": at,
        "exp_samples": [{"labels": labels, "value": value} for labels, value in samples.items()],
    }


@pytest.fixture
def check(promtool, tmp_path):
    def run(series, expectations, rule_files=()):
        case = {
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": expectations,
        }
        rules = [str(grafana.ROOT / "dashboards" / name) for name in rule_files]
        path = tmp_path / "test.yml"
        path.write_text(yaml.safe_dump({"rule_files": rules, "tests": [case]}))
        done = subprocess.run(
            [program(promtool), "test", "rules", path], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def decisions(job, route):
    return (
        f'langgraph_route_decisions_total{{job="{job}", instance="i", {ROUTER}, route="{route}"}}'
    )


def test_a_shift_shows_against_the_baseline_of_its_own_deployment(check):
    """After three hours production goes from 80:20 to 30:70. Staging stays at 50:50."""
    series = {
        'routewatch_info{job="production", instance="i"}': "1+0x200",
        decisions("production", "a"): "0+80x180 14430+30x19",
        decisions("production", "b"): "0+20x180 3670+70x19",
        decisions("staging", "a"): "0+50x200",
        decisions("staging", "b"): "0+50x200",
    }
    is_a = 'label_replace(vector(1), "route", "a", "", "")'
    route_a = f"round(100 * max by (job) ({{}} and on (route) {is_a}))"
    percent = "round(100 * max by (job) ({}))"
    drifting = "max by (job) ({}) > bool 1"
    shares, moved = "Route shares: now against baseline", "Routers that moved most"

    def each(production, staging):
        return {'{job="production"}': production, '{job="staging"}': staging}

    check(
        series,
        [
            expect("routing", shares, "Now", "200m", each(30, 50), shown=route_a),
            expect("routing", shares, "Baseline", "200m", each(80, 50), shown=route_a),
            expect("routing", shares, "Shift", "200m", each(50, 0), shown=route_a),
            expect("routing", shares, "Drift score", "200m", each(1, 0), shown=drifting),
            expect("overview", moved, "Largest shift", "200m", each(50, 0), shown=percent),
            expect("overview", moved, "Drift score", "200m", each(1, 0), shown=drifting),
            expect("overview", moved, "Drift score", "175m", each(0, 0), shown=drifting),
            expect("routing", "Highest drift score", None, "200m", {"{}": 1}, shown="{} > bool 1"),
            expect(
                "routing",
                "Drift score",
                None,
                "200m",
                {'{route="a"}': 1, '{route="b"}': 1, "{}": 0},
                shown="max by (route) ({}) > bool 1",
            ),
            expect("overview", "Alerts firing", None, "200m", {"{}": 1}),
            expect("overview", "Alerts firing", None, "200m", {}, job=["elsewhere"]),
            expect("overview", "Alerts firing", None, "175m", {"{}": 0}),
        ],
        ["routing.rules.yml", "telemetry.rules.yml"],
    )


def test_counts_are_exact_for_old_new_and_restarted_series(check):
    histories = {
        "before-the-range": ("0+0x10 7+0x109", 0),
        "old": ("5+0x100 8+0x19", 3),
        "first-seen-at-1": ("_x100 1+0x20", 1),
        "one-sample": ("_x120 2", 2),
        "since-gone": ("0+0x70 4 4 stale", 4),
        "restarted": ("9+0x70 11+0x9 0+0x9 3+0x29", 5),
    }
    lost = 'langgraph_route_fallbacks_total{{job="{}", instance="i", {}, action="dropped"}}'
    check(
        {lost.format(job, ROUTER): values for job, (values, _) in histories.items()},
        [
            expect("overview", "Lost routes", None, "120m", {"{}": count}, job=[job])
            for job, (_, count) in histories.items()
        ],
    )


def test_scraped_and_pushed_buckets_share_the_rows_of_a_heatmap(check):
    bucket = 'langgraph_run_steps_bucket{{job="j", instance="{}", graph="g", le="{}"}}'
    bounds = {"scraped": ["1.0", "100.0", "+Inf"], "pushed": ["1", "100", "+Inf"]}
    series = {bucket.format(how, le): "0+3x10" for how in bounds for le in bounds[how]}
    rows = {f'{{le="{le}"}}': 6 for le in bounds["pushed"]}
    check(series, [expect("loops", "Steps per run", None, "10m", rows, shown="round({})")])
