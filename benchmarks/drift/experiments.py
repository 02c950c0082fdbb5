"""The benchmark's tables. `trials` is the number of runs of each kind of router or graph."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from . import rivals, routing_model, traffic
from .loop_model import loop_drift
from .loop_traffic import GRAPHS, LOOP_FAULTS, runs
from .results import HORIZON, Table
from .series import DAY, WEEK, Flags, Values
from .traffic import FAULTS, RATES, Fault, Router

SHIPPED = "routewatch"
ROUTERS = [Router(*kind) for kind in product(traffic.MIXES, RATES, traffic.FALLBACK_RATES)]

_FIXED, _PSI, _ORACLE = "Fixed threshold", "PSI over 0.2", "Oracle CUSUM"
_SHIFT, _SPIKE = FAULTS[0], FAULTS[-1]


class Trial:
    """The traffic of one router."""

    def __init__(self, router: Router, minutes: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self._load = traffic.load(router.rate, minutes, rng)
        self.shares = traffic.true_shares(router, minutes, rng)
        self.healthy = traffic.decisions(self._load * self.shares, rng)

    def faulty(self, fault: Fault, onset: int) -> Values:
        expected = self._load * fault.apply(self.shares)
        return traffic.with_fault(self.healthy, expected, onset, self._rng)


def false_alarms(trials: int, rng: np.random.Generator) -> Table:
    """False alarms per router-week, over four weeks that follow a week of history."""
    table = Table("Detector")
    for router in ROUTERS * trials:
        trial = Trial(router, 5 * WEEK, rng)
        counts = trial.healthy
        table.add_alarms((SHIPPED,), router.rate, *routing_model.alerts(counts, WEEK).values())
        for detector, fires in _rivals(counts, trial, _SHIFT):
            table.add_alarms((detector,), router.rate, fires[WEEK:])
    return table


def delays(trials: int, rng: np.random.Generator) -> Table:
    """Median delay, for a fault that starts after a week of history."""
    table = Table("Fault", "Detector")
    for router in [router for router in ROUTERS if router.fallback == 0.005][::-1] * trials:
        onset = WEEK + int(rng.integers(60, 90))
        trial = Trial(router, onset + HORIZON, rng)
        for fault in (fault for fault in FAULTS if fault.applies_to(router)):
            counts = trial.faulty(fault, onset)
            table.add_delay((fault.title, SHIPPED), router.rate, _shipped(counts, fault, onset))
            for detector, fires in _rivals(counts, trial, fault):
                table.add_delay((fault.title, detector), router.rate, fires[onset:])
    return table


def hard_false_alarms(trials: int, rng: np.random.Generator) -> Table:
    """False alarms per router-week, where the rules are weak."""
    table = Table("Case")
    for router in ROUTERS * trials:
        young = routing_model.alerts(Trial(router, WEEK, rng).healthy).values()
        table.add_alarms(("The first day",), router.rate, *(fires[:DAY] for fires in young))
        table.add_alarms(("Days 2 to 7",), router.rate, *(fires[DAY:] for fires in young))
        restless = Trial(replace(router, swing=0, walk=0.03), 2 * WEEK, rng).healthy
        table.add_alarms(
            ("The mix is a random walk of 3 points",),
            router.rate,
            *routing_model.alerts(restless, WEEK).values(),
        )
    return table


def hard_delays(trials: int, rng: np.random.Generator) -> Table:
    """Median times to fire with little history, and to stop firing."""
    table = Table("Case")
    for routes, rate in list(product(traffic.MIXES, RATES)) * trials:
        router = Router(routes, rate, 0.005)
        onset = 6 * 60
        young = Trial(router, onset + HORIZON, rng).faulty(_SHIFT, onset)
        table.add_delay(
            ("Fires: 20-point shift, 6 hours of history",), rate, _shipped(young, _SHIFT, onset)
        )

        trial = Trial(router, 2 * WEEK, rng)
        small = Fault("5-point shift", shift=0.05)
        fires = _shipped(trial.faulty(small, WEEK)[:, : WEEK + HORIZON], small, WEEK)
        table.add_delay(("Fires: 5-point shift",), rate, fires)

        end = WEEK + 120
        counts = trial.faulty(_SPIKE, WEEK)[:, : end + HORIZON]
        counts[:, end:] = trial.healthy[:, end : end + HORIZON]
        row = ("Clears: after 2 hours of fallback at 30%",)
        table.add_delay(row, rate, _cleared(_shipped(counts, _SPIKE, WEEK)[end - WEEK :]))

        fires = _shipped(trial.faulty(_SHIFT, WEEK), _SHIFT, WEEK)
        table.add_delay(("Clears: a 20-point shift that stays",), rate, _cleared(fires))
    return table


def loop_false_alarms(trials: int, rng: np.random.Generator) -> Table:
    """False alarms of `LangGraphLoopDrift` per graph-week."""
    table = Table("Graph")
    for graph, rate in list(product(GRAPHS, RATES)) * trials:
        table.add_alarms((graph,), rate, loop_drift(runs(graph, rate, 5 * WEEK, rng))[WEEK:])
    return table


def loop_delays(trials: int, rng: np.random.Generator) -> Table:
    """Median delay of `LangGraphLoopDrift`."""
    table = Table("Fault", "Graph")
    for fault, graph, rate in list(product(LOOP_FAULTS, GRAPHS, RATES)) * trials:
        onset = WEEK + int(rng.integers(60, 90))
        fires = loop_drift(runs(graph, rate, onset + HORIZON, rng, fault, slice(onset, None)))
        table.add_delay((fault.title, graph), rate, fires[onset:])
    return table


def _shipped(counts: Values, fault: Fault, onset: int) -> Flags:
    """When an alert that names this kind of fault fires, from its onset."""
    fires = routing_model.alerts(counts, onset)
    if fault.fallback is None:
        return fires["LangGraphRouteDrift"]
    return fires["LangGraphFallbackDrift"] | fires["LangGraphFallbackHigh"]


def _rivals(counts: Values, trial: Trial, fault: Fault) -> Iterator[tuple[str, Flags]]:
    yield _FIXED, rivals.fixed_threshold(counts)
    yield _PSI, rivals.stability_index(counts)
    yield _ORACLE, rivals.oracle_cusum(counts, trial.shares, fault.apply(trial.shares))


def _cleared(fires: Flags) -> Flags:
    """True from the minute after the alert last fires."""
    return ~np.logical_or.accumulate(fires[::-1])[::-1]
