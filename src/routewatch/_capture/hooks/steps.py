"""The wrappers around LangGraph's steps and tasks."""

from collections.abc import Callable
from typing import Any

from routewatch._capture.hooks.call import Call
from routewatch._capture.hooks.task import Task
from routewatch._capture.scope import current, leave


def tick(original: Callable[..., bool]) -> Callable[..., bool]:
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


def run_task(original: Callable[..., Any]) -> Callable[..., Any]:
    def hook(task: Any, *args: Any, **kwargs: Any) -> Any:
        call = current.get()
        if type(call) is not Call:
            return original(task, *args, **kwargs)
        with _Running(call, task):
            return original(task, *args, **kwargs)

    return hook


def arun_task(original: Callable[..., Any]) -> Callable[..., Any]:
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
