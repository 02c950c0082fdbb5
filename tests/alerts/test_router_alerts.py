"""The alerts on routers that need no baseline."""

import pytest

from tests.alerts.scenario import ROUTER, SUBJECT, Scenario, counter, first_seen_at_one

pytestmark = pytest.mark.programs

LOST = "LangGraphRouteLost"
HIGH = "LangGraphFallbackHigh"


@pytest.fixture
def scenario():
    return Scenario("routing.rules.yml")


@pytest.mark.parametrize("action", ["raised", "dropped"])
def test_one_lost_route_fires_though_its_series_is_first_seen_at_1(promtool, scenario, action):
    scenario.decisions("code", counter((30, 900)))
    scenario.fallbacks(first_seen_at_one(5, until=30), action=action)
    scenario.fallbacks(counter((30, 3)), action="handled")
    summary = f"{SUBJECT} lost 1 route(s) in the last 15m (unknown_route, {action})."
    scenario.quiet(LOST, 5, 21)
    for minute in (6, 20):
        scenario.fires(LOST, minute, summary, reason="unknown_route", action=action, **ROUTER)
    scenario.run(promtool)


def test_what_a_process_did_before_it_was_first_scraped_is_not_news(promtool, scenario):
    scenario.decisions("code", counter((10, 5), start=80_000))
    scenario.fallbacks(counter((10, 0), start=400), action="raised")
    scenario.never_fires(until=10)
    scenario.run(promtool)


def test_a_fallback_spike_fires_in_the_first_ten_minutes(promtool, scenario):
    """Five decisions a second, 30% of them falling back from minute 2 to minute 12."""
    spike = counter((2, 0), (10, 90), (30, 0))
    scenario.decisions("code", counter((2, 300), (10, 210), (30, 300)))
    scenario.decisions("__unknown__", spike)
    scenario.fallbacks(spike)
    summary = f"{SUBJECT} fell back on 30% of its decisions in the last 5m."
    scenario.quiet(HIGH, 3, 32)
    scenario.fires(HIGH, 8, summary, "critical", **ROUTER)
    scenario.run(promtool)


def test_a_quiet_router_that_keeps_falling_back_fires(promtool, scenario):
    scenario.decisions("__unknown__", counter((30, 1)))
    scenario.fallbacks(counter((30, 1)))
    summary = f"{SUBJECT} fell back on 100% of its decisions in the last 5m."
    scenario.quiet(HIGH, 20)
    scenario.fires(HIGH, 30, summary, "critical", **ROUTER)
    scenario.run(promtool)


def test_fallbacks_that_are_not_a_spike_stay_quiet(promtool, scenario):
    scenario.decisions("other", counter((20, 300)), router="large_catch_all")
    scenario.fallbacks(counter((20, 200)), "catch_all", router="large_catch_all")
    scenario.decisions("code", counter((20, 3000)), router="busy_at_5_percent")
    scenario.fallbacks(counter((20, 150)), router="busy_at_5_percent")
    scenario.decisions("__unknown__", counter((1, 8), (19, 0)), router="one_bad_conversation")
    scenario.fallbacks(counter((1, 8), (19, 0)), router="one_bad_conversation")
    scenario.decisions("code", counter((20, 0)), router="no_traffic")
    scenario.fallbacks(counter((20, 0)), router="no_traffic")
    scenario.never_fires(until=20)
    scenario.run(promtool)
