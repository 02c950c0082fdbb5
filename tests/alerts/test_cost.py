"""The cost in series that docs/alerts.md states."""

import pytest

from tests.alerts.scenario import Scenario, counter

pytestmark = pytest.mark.programs

RECORDED = 'count({__name__=~"langgraph:.+"})'


def test_the_series_of_a_router_do_not_grow_with_its_replicas(promtool):
    scenario = Scenario("routing.rules.yml")
    for instance in "ab":
        scenario.decisions("code", counter((120, 60)), instance=instance)
        scenario.decisions("__unknown__", counter((120, 1)), instance=instance)
        scenario.fallbacks(counter((120, 1)), instance=instance)
    scenario.expect_value(RECORDED, 120, 50 + 2 * 37 + 1)
    scenario.run(promtool)


def test_the_series_of_a_graph(promtool):
    scenario = Scenario("runs.rules.yml")
    values = counter((240, 10))
    scenario.graph_series("langgraph_runs_total", values, outcome="recursion_limit")
    scenario.graph_series("langgraph_run_steps_sum", values)
    scenario.graph_series("langgraph_run_recursion_usage_ratio_count", values)
    scenario.graph_series("langgraph_run_recursion_usage_ratio_bucket", values, le="0.8")
    scenario.graph_series("langgraph_invariant_violations_total", values, invariant="auth")
    scenario.expect_value(RECORDED, 240, 24 + 1)
    scenario.run(promtool)
