"""Counts each call that a `ToolNode` makes as a decision of the router `__tools__`."""

import sys
from collections.abc import Callable
from time import time_ns
from typing import Any

from routewatch._capture.hooks import patched
from routewatch._capture.hooks.call import is_failure
from routewatch._capture.hooks.task import Task, ToolUse
from routewatch._capture.scope import current
from routewatch._capture.verdict import unknown
from routewatch._events import names
from routewatch._events.records import Choice, Routed
from routewatch._events.text import name_text

# LangChain's first 1.0 releases had a tool node of their own.
_TOOL_NODES = (
    ("langgraph.prebuilt.tool_node", "ToolNode"),
    ("langchain.tools.tool_node", "_ToolNode"),
)
_unseen = list(_TOOL_NODES)


def patch_imported() -> None:
    """Hook the tool nodes that the application has imported. Importing them here would be slow."""
    for entry in tuple(_unseen):
        module = sys.modules.get(entry[0])
        if module is None or getattr(module.__spec__, "_initializing", False):
            continue
        with patched.lock:
            if entry in _unseen:
                try:
                    if (node := getattr(module, entry[1], None)) is not None:
                        patched.patch(node, "_run_one", _run_one)
                        patched.patch(node, "_arun_one", _arun_one)
                finally:
                    _unseen.remove(entry)


def forget() -> None:
    _unseen[:] = _TOOL_NODES


def _run_one(original: Callable[..., Any]) -> Callable[..., Any]:
    def hook(node: Any, call: Any, *args: Any, **kwargs: Any) -> Any:
        with _ToolCall(node, call) as seen:
            seen.result = original(node, call, *args, **kwargs)
        return seen.result

    return hook


def _arun_one(original: Callable[..., Any]) -> Callable[..., Any]:
    async def hook(node: Any, call: Any, *args: Any, **kwargs: Any) -> Any:
        with _ToolCall(node, call) as seen:
            seen.result = await original(node, call, *args, **kwargs)
        return seen.result

    return hook


class _ToolCall:
    """Reads the call's name and id and the result's status, and nothing else of either."""

    __slots__ = ("_call", "_chosen_ns", "_node", "result")

    def __init__(self, node: Any, call: Any) -> None:
        self._node = node
        self._call = call
        self.result: Any = None

    def __enter__(self) -> "_ToolCall":
        self._chosen_ns = time_ns()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        task = current.get()
        if type(task) is Task:
            try:
                self._note(task, error)
            except Exception as fault:
                task.call.reporter.fault("capture", fault)

    def _note(self, task: Task, error: BaseException | None) -> None:
        name, tools = self._call["name"], self._node.tools_by_name
        results = self.result if isinstance(self.result, list) else [self.result]
        failed = is_failure(error) or any(getattr(r, "status", None) == "error" for r in results)
        if isinstance(name, str) and name in tools:
            choice = Choice(name_text(name), task.node)
        elif failed:
            choice, failed = unknown(name, names.RAISED, tools, task.node), False
        else:
            # Middleware supplied the tool, so its name is the model's text and not structure.
            choice = Choice(names.UNRESOLVED, task.node)
        record = Routed(task.node, names.TOOLS, [choice], self._chosen_ns)
        # Some providers give parallel calls one id, so only the same call object is a retry.
        earlier = task.tools.get(id(self._call))
        failures = failed + (earlier.failures if earlier else 0)
        task.tools[id(self._call)] = ToolUse(self._call, record, failures, error)
