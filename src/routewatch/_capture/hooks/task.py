"""One task of a step: a node with its retries, its routers and its tool calls."""

from collections.abc import Iterable
from time import time_ns
from typing import Any, NamedTuple

from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.types import Send

from routewatch._capture import evidence
from routewatch._capture.hooks.call import Call, is_failure
from routewatch._capture.hooks.gotos import Hops, commands_in, refused_goto, resolve_gotos
from routewatch._capture.scope import Scope
from routewatch._capture.verdict import Verdict, handled
from routewatch._events import names
from routewatch._events.records import Routed, ToolFailed


class ToolUse(NamedTuple):
    call: object
    """Held so that its identity, by which a retry is known, stays its own."""
    record: Routed
    failures: int
    error: BaseException | None


class Task(Scope):
    __slots__ = ("_ancestry", "_lost", "_read", "call", "hops", "node", "task", "tools", "verdicts")

    def __init__(self, call: Call, task: Any, node: str) -> None:
        self.call = call
        self.task = task
        self.node = node
        self.hops = Hops()
        self.verdicts: list[Verdict] | None = None
        """What `router`-wrapped functions have said. None unless a router is running."""
        self.tools: dict[int, ToolUse] = {}
        self._lost: tuple[Routed, BaseException] | None = None
        self._read = task.config["configurable"]["__pregel_read"]
        self._ancestry = call.enter(task, node)

    def owns(self, config: Any) -> bool:
        """False for the writers that `update_state` or `get_graph` run from inside this node."""
        return config.get("configurable", {}).get("__pregel_read") is self._read

    def claim(self, verdict: Verdict) -> bool:
        if self.verdicts is None:
            return False
        self.verdicts.append(verdict)
        return True

    def lose(self, record: Routed, error: BaseException) -> None:
        """Hold a decision that raised until it is known whether anything takes over."""
        self._settle(None)
        self._lost = (record, error)

    def wrote(self, output: object, error: BaseException | None) -> None:
        """The node has returned, and LangGraph has taken its output or refused it."""
        if self._lost is not None:
            self._settle(None)
        if self.hops.pulls or self.hops.sends:  # Left by an attempt that failed.
            self.hops = Hops()
        if self.tools:
            self._report_tools(None)
        if type(output) is dict or not (commands := commands_in(output)):
            return
        plan = self.call.plan
        if error is None:
            choices = resolve_gotos(commands, plan, self.hops, self.task.writes)
        elif isinstance(error, TypeError):
            refused = [c.goto for c in commands if not isinstance(c.goto, Send | Iterable)]
            choices = [refused_goto(goto, plan) for goto in refused[:1]]
        else:
            return
        # The call has already counted a Command that came as its input.
        if choices and self.node != names.START:
            states = [*(command.update for command in commands), self.task.input]
            found = evidence.read(self.call.observer.evidence, *states)
            record = Routed(self.node, names.COMMAND, choices, time_ns(), None, found)
            if error is None:
                self.call.emit(record)
            else:
                self.lose(record, error)

    def finish(self, error: BaseException | None) -> None:
        # An interrupted tool node makes all its calls again when it is resumed.
        if self.tools and (error is None or is_failure(error) or isinstance(error, ParentCommand)):
            self._report_tools(error)
        if self._lost is not None:
            self._settle(error)
        if error is None:
            self.call.leave(self.node, self._ancestry, self.hops, self.task.writes)
        elif isinstance(error, GraphInterrupt):
            self.call.interrupted = True
        self.task = self._read = None

    def _settle(self, error: BaseException | None) -> None:
        if self._lost is not None:
            (record, cause), self._lost = self._lost, None
            self._emit_lost(record, cause, error)

    def _report_tools(self, error: BaseException | None) -> None:
        calls, self.tools = self.tools, {}
        for _, record, failures, cause in calls.values():
            self._emit_lost(record, cause, error)
            for _ in range(failures):
                self.call.emit(ToolFailed(self.node, record.choices[0].route))

    def _emit_lost(
        self, record: Routed, cause: BaseException | None, error: BaseException | None
    ) -> None:
        escaped = error is not None and error is cause
        if not escaped or self.node in self.call.plan.structure.handlers:
            record = record._replace(choices=[handled(choice) for choice in record.choices])
        self.call.emit(record)
