"""Turns records into updates of the catalogue's metrics."""

from opentelemetry.trace import SpanContext

from routewatch._events import catalogue, names
from routewatch._events.records import (
    Declared,
    Ended,
    Entered,
    Left,
    Routed,
    Run,
    ToolFailed,
    Violated,
)
from routewatch._events.structure import Router, Structure
from routewatch._sinks.series import SeriesTable

_FALLBACK_KINDS = (
    (names.UNKNOWN_ROUTE, names.HANDLED),
    (names.UNKNOWN_ROUTE, names.RAISED),
    (names.UNKNOWN_ROUTE, names.DROPPED),
    (names.ROUTER_ERROR, names.HANDLED),
    (names.ROUTER_ERROR, names.RAISED),
)
_RUN_HISTOGRAMS = (
    catalogue.RUN_DURATION,
    catalogue.RUN_STEPS,
    catalogue.RECURSION_USAGE,
    catalogue.RUN_LOOPS,
)


class MetricSink:
    component = "metrics"

    def __init__(self, table: SeriesTable) -> None:
        self._table = table
        self._update = table.update

    def on_declared(self, run: Run, _: Declared) -> None:
        """Start series at 0: Prometheus cannot see the increase in one that is born at 1."""
        if run.is_call:
            self._declare_graph(run.graph, run.structure)
        else:
            for router in run.structure.routers:
                self._declare_router(run.graph, router)

    def on_entered(self, run: Run, record: Entered) -> None:
        if record.loop:
            self._update(catalogue.LOOP_ITERATIONS, (run.graph, record.node), 1)

    def on_routed(self, run: Run, record: Routed) -> None:
        router = (run.graph, record.source, record.router)
        for route, target, fallback in record.choices:
            self._update(catalogue.DECISIONS, (*router, route, target), 1)
            if fallback is not None:
                labels = (*router, fallback.reason, fallback.action)
                span: SpanContext | None = run.trace and run.trace.exemplar
                if span is None:
                    self._update(catalogue.FALLBACKS, labels, 1)
                else:
                    self._table.count_with_exemplar(catalogue.FALLBACKS, labels, span)
        if record.duration_ns is not None:
            self._update(catalogue.ROUTER_DURATION, router, record.duration_ns / 1e9)

    def on_left(self, run: Run, record: Left) -> None:
        for target, count in record.targets.items():
            self._update(catalogue.TRANSITIONS, (run.graph, record.source, target), count)

    def on_toolfailed(self, run: Run, record: ToolFailed) -> None:
        self._update(catalogue.TOOL_ERRORS, (run.graph, record.node, record.tool), 1)

    def on_violated(self, run: Run, record: Violated) -> None:
        self._update(catalogue.VIOLATIONS, (run.graph, record.invariant), 1)

    def on_ended(self, run: Run, record: Ended) -> None:
        graph = (run.graph,)
        self._update(catalogue.RUNS, (run.graph, record.outcome), 1)
        if record.seconds is not None:
            self._update(catalogue.RUN_DURATION, graph, record.seconds)
        if record.loops is not None:
            self._update(catalogue.RUN_LOOPS, graph, record.loops)
        if record.steps is not None:
            self._update(catalogue.RUN_STEPS, graph, record.steps)
            if record.recursion_limit:
                usage = min(1.0, record.steps / record.recursion_limit)
                self._update(catalogue.RECURSION_USAGE, graph, usage)

    def _declare_graph(self, graph: str, structure: Structure) -> None:
        create = self._table.create
        for outcome in names.OUTCOMES:
            create(catalogue.RUNS, (graph, outcome))
        for metric in _RUN_HISTOGRAMS:
            create(metric, (graph,))
        for invariant in structure.invariants:
            create(catalogue.VIOLATIONS, (graph, invariant))
        for node in structure.nodes:
            create(catalogue.LOOP_ITERATIONS, (graph, node))
        for edge in structure.edges:
            create(catalogue.TRANSITIONS, (graph, *edge))
        for router in structure.routers:
            self._declare_router(graph, router)
            for route, target in (router.routes or {}).items():
                if router.name == names.TOOLS:
                    create(catalogue.TOOL_ERRORS, (graph, target, route))
                else:
                    create(catalogue.TRANSITIONS, (graph, router.source, target))
        for node, subgraph in structure.subgraphs.items():
            self._declare_graph(f"{graph}/{node}", subgraph)

    def _declare_router(self, graph: str, router: Router) -> None:
        routes = router.routes or {}
        choices = list(routes.items())
        kinds = list(_FALLBACK_KINDS)
        if router.name == names.TOOLS:
            choices.append((names.UNKNOWN, router.source))
            kinds = kinds[:2]
        elif router.name == names.COMMAND:
            choices.append((names.UNKNOWN, names.NONE))
            kinds = kinds[:3]
        else:
            choices += [(names.UNKNOWN, names.NONE), (names.ERROR, names.NONE)]
        if router.fallback is not None and router.fallback in routes:
            choices += [(lost, routes[router.fallback]) for lost in (names.UNKNOWN, names.ERROR)]
        if router.catch_all is not None:
            kinds.append((names.CATCH_ALL, names.HANDLED))
        labels = (graph, router.source, router.name)
        for choice in choices:
            self._table.create(catalogue.DECISIONS, (*labels, *choice))
        for kind in kinds:
            self._table.create(catalogue.FALLBACKS, (*labels, *kind))
