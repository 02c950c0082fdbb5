"""The patches on LangGraph's classes, and the check that they still fit."""

import importlib
import inspect
import logging
import sys
import threading
from collections.abc import Callable
from functools import cache, wraps
from types import MethodType
from typing import Any

from routewatch._capture.hooks import taps, tools
from routewatch._capture.hooks.call import Call
from routewatch._capture.hooks.observer import Observer, marked
from routewatch._capture.hooks.task import Task
from routewatch._capture.scope import adrive, current, drive, leave
from routewatch._capture.shape import OBSERVER, own_name
from routewatch._events import names
from routewatch._events.records import Run

_logger = logging.getLogger("routewatch")

NESTING_LIMIT = 16
"""Levels of subgraph that get a label of their own."""

everything: Observer | None = None
"""The instrumentor's observer, for graphs that have none."""

_lock = threading.RLock()
_patched: dict[tuple[Any, str], tuple[Any, Any]] = {}
_unseen_tool_nodes = list(tools.TOOL_NODES)

# Each private name that the hooks rely on, with the parameters that they rely on.
_NEEDED = (
    ("langgraph.pregel._loop", "PregelLoop.tick", ("self",)),
    ("langgraph.pregel._loop", "PregelLoop.__init__", ("nodes", "checkpointer", "durability")),
    ("langgraph.pregel._runner", "run_with_retry", ("task",)),
    ("langgraph.pregel._runner", "arun_with_retry", ("task",)),
    ("langgraph.pregel._write", "ChannelWrite._write", ("input", "config")),
    ("langgraph.pregel._read", "PregelNode.flat_writers.func", ("self",)),
    ("langgraph.graph._branch", "BranchSpec._route", ("input", "config", "writer")),
    ("langgraph.graph._branch", "BranchSpec._aroute", ("input", "config", "writer")),
    ("langgraph.graph._branch", "BranchSpec._finish", ("writer", "result")),
)
_CONSTANTS = (
    ("langgraph._internal._constants", "CONFIG_KEY_READ", "__pregel_read"),
    ("langgraph._internal._constants", "PULL", "__pregel_pull"),
    ("langgraph.graph.state", "_CHANNEL_BRANCH_TO", "branch:to:{}"),
    ("langgraph.graph._branch", "BranchSpec._fields", ("path", "ends", "input_schema")),
)


@cache
def misfit() -> str | None:
    """The first private name that this LangGraph has changed, or None when the hooks fit."""
    for module, name, parameters in _NEEDED:
        try:
            if not set(parameters) <= set(inspect.signature(_find(module, name)).parameters):
                return f"{module}.{name}"
        except Exception:
            return f"{module}.{name}"
    for module, name, expected in _CONSTANTS:
        try:
            if _find(module, name)[: len(expected)] != expected:
                return f"{module}.{name}"
        except Exception:
            return f"{module}.{name}"
    return None


def install() -> bool:
    """Put the hooks in place, once. False, after one warning, when they do not fit."""
    if misfit() is not None:
        _warn_of_misfit()
        return False
    from langgraph.pregel import Pregel, _loop, _runner

    with _lock:
        _patch(Pregel, "stream", lambda original: _StreamHook(original, drive))
        _patch(Pregel, "astream", lambda original: _StreamHook(original, adrive))
        _patch(_loop.PregelLoop, "tick", _tick)
        _patch(_runner, "run_with_retry", _run_task)
        _patch(_runner, "arun_with_retry", _arun_task)
    return True


def uninstall() -> None:
    """Put LangGraph back as it was, unless a graph from `instrument` still needs the hooks."""
    with _lock:
        if everything is not None or marked:
            return
        for (owner, name), (original, hook) in list(_patched.items()):
            # Under another library's wrapper, ours has to stay. It passes everything through.
            if vars(owner).get(name) is hook:
                setattr(owner, name, original)
                del _patched[owner, name]
        _unseen_tool_nodes[:] = tools.TOOL_NODES
        taps.remove_taps()


@cache
def _warn_of_misfit() -> None:
    _logger.warning(
        "This LangGraph has changed %s, so instrument() and RouteWatchInstrumentor report nothing. "
        "Graphs run as before, and router() and watch_stream() still report. Upgrade routewatch.",
        misfit(),
    )


def _find(module: str, name: str) -> Any:
    found: Any = importlib.import_module(module)
    for part in name.split("."):
        found = getattr(found, part)
    return found


def _patch(owner: Any, name: str, make: Callable[[Any], Any]) -> None:
    if (owner, name) not in _patched:
        original = vars(owner)[name]
        hook = make(original)
        if inspect.isfunction(hook):
            wraps(original)(hook)
        _patched[owner, name] = (original, hook)
        setattr(owner, name, hook)


def _patch_tool_nodes() -> None:
    """Only those that the application has imported, since importing them is slow."""
    for entry in tuple(_unseen_tool_nodes):
        module = sys.modules.get(entry[0])
        if module is None or getattr(module.__spec__, "_initializing", False):
            continue
        with _lock:
            if entry in _unseen_tool_nodes:
                try:
                    if (node := getattr(module, entry[1], None)) is not None:
                        _patch(node, "_run_one", tools.run_one)
                        _patch(node, "_arun_one", tools.arun_one)
                finally:
                    _unseen_tool_nodes.remove(entry)


class _StreamHook:
    """`Pregel.stream` or `astream`, which every way of calling a graph goes through.

    An unobserved call gets LangGraph's own generator. Being an object lets this still pass for a
    generator function when it is inspected.
    """

    def __init__(self, original: Any, driver: Callable[[Any, Call], Any]) -> None:
        self.__wrapped__ = original
        self.__doc__ = original.__doc__
        self._driver = driver

    def __getattr__(self, name: str) -> Any:
        if name == "__wrapped__":
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)

    def __get__(self, graph: object, owner: type | None = None) -> Any:
        return self if graph is None else MethodType(self, graph)

    def __call__(self, graph: Any, /, *args: Any, **kwargs: Any) -> Any:
        stream = self.__wrapped__.__get__(graph, type(graph))(*args, **kwargs)
        scope = current.get()
        parent = scope if type(scope) is Task and not scope.call.ended else None
        own = getattr(graph, OBSERVER, None)
        observer = own or (parent.call.observer if parent else everything)
        if observer is None:
            return stream
        try:
            call = _call(graph, args[0] if args else kwargs.get("input"), observer, own, parent)
            return self._driver(stream, call)
        except Exception as fault:
            observer.reporter.fault("capture", fault)
            return stream


def _call(graph: Any, input: object, observer: Observer, own: object, parent: Task | None) -> Call:
    plan = taps.plan_for(graph)
    if _unseen_tool_nodes:
        try:
            _patch_tool_nodes()
        except Exception as fault:
            observer.reporter.fault("capture", fault)
    if own or parent is None:
        label = observer.name or own_name(graph) or plan.anonymous_name
    else:
        label = _subgraph_label(graph, parent)
        if observer.invariants:
            observer = Observer(observer.reporter, evidence=observer.evidence)
    run = Run(label, plan.structure)
    if parent is not None:
        run.parent, run.parent_node = parent.call.run, parent.node
    return Call(graph, plan, observer, run, input)


def _subgraph_label(graph: Any, parent: Task) -> str:
    outer = parent.call.run.graph
    if outer.count("/") >= NESTING_LIMIT or outer.endswith(f"/{names.OVERFLOW}"):
        return f"{outer.partition('/')[0]}/{names.OVERFLOW}"
    name = own_name(graph)
    if name is None or parent.node in parent.call.plan.structure.subgraphs:
        return f"{outer}/{parent.node}"
    return f"{outer}/{parent.node}/{name}"


def _tick(original: Callable[..., bool]) -> Callable[..., bool]:
    def hook(loop: Any, *args: Any, **kwargs: Any) -> bool:
        try:
            return original(loop, *args, **kwargs)
        finally:
            call = current.get()
            if type(call) is Call:
                try:
                    call.ticked(loop)
                except Exception as fault:
                    call.reporter.fault("capture", fault)

    return hook


def _run_task(original: Callable[..., Any]) -> Callable[..., Any]:
    def hook(task: Any, *args: Any, **kwargs: Any) -> Any:
        call = current.get()
        if type(call) is not Call:
            return original(task, *args, **kwargs)
        with _Running(call, task):
            return original(task, *args, **kwargs)

    return hook


def _arun_task(original: Callable[..., Any]) -> Callable[..., Any]:
    async def hook(task: Any, *args: Any, **kwargs: Any) -> Any:
        call = current.get()
        if type(call) is not Call:
            return await original(task, *args, **kwargs)
        with _Running(call, task):
            return await original(task, *args, **kwargs)

    return hook


class _Running:
    """Makes a task current while it runs, if it is one of the call's nodes."""

    __slots__ = ("_task", "_token")

    def __init__(self, call: Call, task: Any) -> None:
        self._task = None
        try:
            # A path that ends in True is a functional-API task, which is part of its caller.
            if task.id in call.tasks and task.path[-1] is not True:
                self._task = Task(call, task, call.plan.nodes[task.name])
        except Exception as fault:
            call.reporter.fault("capture", fault)

    def __enter__(self) -> None:
        if self._task is not None:
            self._token = current.set(self._task)

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if (task := self._task) is not None:
            leave(self._token)
            try:
                task.finish(error)
            except Exception as fault:
                task.call.reporter.fault("capture", fault)
