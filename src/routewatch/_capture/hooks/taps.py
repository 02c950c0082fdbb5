"""Wraps a compiled graph's writers, which is where LangGraph calls routers and reads gotos.

A compiled graph holds these as bound methods, so patching their classes would change nothing.
"""

import weakref
from collections.abc import Sequence
from time import perf_counter_ns, time_ns
from typing import Any

from langgraph.types import Send

from routewatch._capture import evidence
from routewatch._capture.hooks.call import is_failure
from routewatch._capture.hooks.plan import Plan
from routewatch._capture.hooks.task import Task
from routewatch._capture.scope import current
from routewatch._capture.shape import identity
from routewatch._capture.verdict import Routes, Verdict, as_labels, distinct, failed, unknown
from routewatch._events import names
from routewatch._events.records import Choice, Routed
from routewatch._events.text import Scalar, name_text

_plans: weakref.WeakKeyDictionary[object, Plan] = weakref.WeakKeyDictionary()
_tapped: weakref.WeakSet[Any] = weakref.WeakSet()
_NOTHING = object()


def plan_for(graph: Any) -> Plan:
    """The graph's plan. Its writers are tapped the first time."""
    key = identity(graph)
    if (plan := _plans.get(key)) is None:
        plan = Plan(graph)
        if hasattr(graph, "builder"):
            for name, node in graph.nodes.items():
                _tap_node(node, plan, plan.nodes[name])
        plan = _plans.setdefault(key, plan)
    return plan


def remove_taps() -> None:
    for writer in list(_tapped):
        tap = writer.func.__self__
        writer.func, writer.afunc = tap.func, tap.afunc
    _tapped.clear()
    _plans.clear()


def _tap_node(node: Any, plan: Plan, source: str) -> None:
    for index, writer in enumerate(node.flat_writers):
        # Each is read once, so two threads that race here both wrap the original.
        func, afunc = writer.func, writer.afunc
        owner = func.__self__
        if isinstance(owner, _Tap) or isinstance(afunc.__self__, _Tap):
            continue
        tap: _OutputTap | _RouterTap
        if index == 0:
            tap = _OutputTap(func, afunc)
        elif hasattr(owner, "ends"):
            name = name_text(owner.path.name or "condition")
            tap = _RouterTap(func, afunc, name, plan.path_maps.get((source, name)))
        else:
            continue
        writer.func, writer.afunc = tap.call, tap.acall
        _tapped.add(writer)


def _task_of(config: Any) -> Task | None:
    task = current.get()
    return task if type(task) is Task and task.owns(config) else None


class _Tap:
    def __init__(self, func: Any, afunc: Any) -> None:
        self.func = func
        self.afunc = afunc


class _OutputTap(_Tap):
    """On a node's first writer, which gets what the node returned."""

    def call(self, output: object, config: Any, **kwargs: Any) -> Any:
        with _Output(_task_of(config), output):
            return self.func(output, config=config, **kwargs)

    async def acall(self, output: object, config: Any, **kwargs: Any) -> Any:
        with _Output(_task_of(config), output):
            return await self.afunc(output, config=config, **kwargs)


class _Output:
    __slots__ = ("_output", "_task")

    def __init__(self, task: Task | None, output: object) -> None:
        self._task = task
        self._output = output

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if (task := self._task) is not None:
            try:
                task.wrote(self._output, error)
            except Exception as fault:
                task.call.reporter.fault("capture", fault)


class _RouterTap(_Tap):
    """Runs LangGraph's own routing code, on a copy of the branch that has a probe for a router."""

    def __init__(self, func: Any, afunc: Any, name: str, routes: Routes | None) -> None:
        super().__init__(func, afunc)
        self.name = name
        self.routes = routes
        self.branch = func.__self__
        self._route, self._aroute = func.__func__, afunc.__func__
        self._rest = self.branch[1:]

    def call(self, input: object, config: Any, *, writer: Any, **kwargs: Any) -> Any:
        if (task := _task_of(config)) is None:
            return self.func(input, config=config, writer=writer, **kwargs)
        with _Probe(self, task, writer) as probe:
            branch = tuple.__new__(type(self.branch), (probe, *self._rest))
            return self._route(branch, input, config=config, writer=probe.write, **kwargs)

    async def acall(self, input: object, config: Any, *, writer: Any, **kwargs: Any) -> Any:
        if (task := _task_of(config)) is None:
            return await self.afunc(input, config=config, writer=writer, **kwargs)
        with _Probe(self, task, writer) as probe:
            branch = tuple.__new__(type(self.branch), (probe, *self._rest))
            return await self._aroute(branch, input, config=config, writer=probe.write, **kwargs)


class _Probe:
    """Stands in for the router and the writer during one call, and reports what passed."""

    __slots__ = (
        "_began",
        "_destinations",
        "_duration",
        "_entries",
        "_evidence",
        "_result",
        "_tap",
        "_task",
        "_writer",
    )

    def __init__(self, tap: _RouterTap, task: Task, writer: Any) -> None:
        self._tap = tap
        self._task = task
        self._writer = writer
        self._began = self._duration = 0
        self._result: Any = _NOTHING
        self._evidence: dict[str, Scalar] | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tap.branch.path, name)

    def __enter__(self) -> "_Probe":
        return self

    def invoke(self, state: object, *args: Any, **kwargs: Any) -> Any:
        self._begin(state)
        self._result = self._tap.branch.path.invoke(state, *args, **kwargs)
        self._duration = perf_counter_ns() - self._began
        return self._result

    async def ainvoke(self, state: object, *args: Any, **kwargs: Any) -> Any:
        self._begin(state)
        self._result = await self._tap.branch.path.ainvoke(state, *args, **kwargs)
        self._duration = perf_counter_ns() - self._began
        return self._result

    def write(self, destinations: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
        self._destinations = destinations
        self._entries = self._writer(destinations, *args, **kwargs)
        return self._entries

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        task = self._task
        verdicts, task.verdicts = task.verdicts, None
        if self._began and (error is None or is_failure(error)):
            try:
                self._report(verdicts[-1] if verdicts else None, error)
            except Exception as fault:
                task.call.reporter.fault("capture", fault)

    def _begin(self, state: object) -> None:
        task = self._task
        task.verdicts = []
        if keys := task.call.observer.evidence:
            try:
                self._evidence = evidence.read(keys, state)
            except Exception as fault:
                task.call.reporter.fault("capture", fault)
        self._began = perf_counter_ns()

    def _report(self, verdict: Verdict | None, error: BaseException | None) -> None:
        task, found = self._task, self._evidence
        if verdict is not None and verdict.evidence:
            found = {**(found or {}), **verdict.evidence}
        if error is None:
            choices = self._taken()
            # A function that wraps a wrapped router may have changed its answer.
            if verdict is not None and verdict.result is self._result:
                choices = verdict.amend(choices)
            if len(choices) != 1:
                choices = distinct(choices)
        elif self._result is _NOTHING:
            self._duration = perf_counter_ns() - self._began
            choices = [failed(error, names.RAISED)]
        else:
            choices = [self._refused()]
        record = Routed(task.node, self._tap.name, choices, time_ns(), self._duration, found)
        if error is None:
            task.call.emit(record)
        else:
            task.lose(record, error)

    def _taken(self) -> list[Choice]:
        """A choice for each label, read from what LangGraph wrote for it."""
        plan, hops, routes = self._task.call.plan, self._task.hops, self._tap.routes
        entries = iter(self._entries)
        choices: list[Choice] = []
        dropped = None
        for label, destination in zip(as_labels(self._result), self._destinations, strict=True):
            known: Choice | None
            if isinstance(destination, Send):
                next(entries)
                label, target = destination.node, hops.send(destination, plan)
                known = Choice(target, target) if target else None
            else:
                ends = isinstance(destination, str) and destination == names.END
                target = names.END if ends else plan.by_channel.get(next(entries).channel)
                if target is not None:
                    hops.pulls[target] = 1
                known = routes.find(label) if routes else Choice(target or "", target or "")
            if target is None:
                dropped = dropped or unknown(label, names.DROPPED, self._valid(destination))
                choices.append(dropped)
            else:
                # A label that is not in the path map, yet led somewhere, met a defaultdict.
                choices.append(known or unknown(label, names.HANDLED, self._valid(None), target))
        return choices

    def _refused(self) -> Choice:
        """The label that made LangGraph raise, and with it every other label of the call."""
        plan, routes = self._task.call.plan, self._tap.routes
        labels = as_labels(self._result)
        for label in labels:
            if isinstance(label, Send):
                if label.node == names.END:
                    return unknown(label.node, names.RAISED, plan.structure.nodes)
            elif (
                routes.find(label) is None
                if routes
                else not isinstance(label, str) or label == names.START
            ):
                return unknown(label, names.RAISED, self._valid(None))
        return unknown(self._result, names.RAISED, self._valid(None))

    def _valid(self, destination: object) -> Sequence[str]:
        routes = self._tap.routes
        if routes is None or isinstance(destination, Send):
            return self._task.call.plan.goto_targets
        return list(routes.targets)
