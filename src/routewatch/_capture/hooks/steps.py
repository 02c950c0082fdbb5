"""The wrappers around LangGraph's steps and tasks."""

from collections.abc import Callable
from typing import Any

from routewatch._capture.hooks.call import Call
from routewatch._capture.hooks.task import Task
from routewatch._capture.scope import current


def tick(original: Callable[..., bool]) -> Callable[..., bool]:
    def hook(loop: Any) -> bool:
        try:
            return original(loop)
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
        if type(call) is not Call or (running := _begin(call, task)) is None:
            return original(task, *args, **kwargs)
        token = current.set(running)
        try:
            result = original(task, *args, **kwargs)
        except BaseException as error:
            running.finish(token, error)
            raise
        running.finish(token, None)
        return result

    return hook


def arun_task(original: Callable[..., Any]) -> Callable[..., Any]:
    async def observed(call: Call, task: Any, *args: Any, **kwargs: Any) -> Any:
        if (running := _begin(call, task)) is None:
            return await original(task, *args, **kwargs)
        token = current.set(running)
        try:
            result = await original(task, *args, **kwargs)
        except BaseException as error:
            running.finish(token, error)
            raise
        running.finish(token, None)
        return result

    def hook(*args: Any, **kwargs: Any) -> Any:
        call = current.get()
        return observed(call, *args, **kwargs) if type(call) is Call else original(*args, **kwargs)

    return hook


def _begin(call: Call, task: Any) -> Task | None:
    try:
        # A path that ends in True is a functional-API task, which is part of its caller.
        if task.id in call.tasks and task.path[-1] is not True:
            return Task(call, task)
    except Exception as fault:
        call.reporter.fault("capture", fault)
    return None
