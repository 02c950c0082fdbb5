"""Small real graphs."""

import asyncio
import inspect
import operator
from typing import Annotated, Any, TypedDict

import pytest
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import END, START, StateGraph


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    n: int
    intent: Any
    error: Any


def says(name):
    return lambda state: {"log": [name]}


def build(*edges, **nodes):
    """A builder from edges such as `"> a"`, `"a > b"`, `"a b > join"` and `"b >"`.

    A node that is not given logs its name. One given as a tuple has options for `add_node`.
    """
    builder = StateGraph(State)
    named = [name for edge in edges for name in edge.replace(">", " ").split()]
    for name in dict.fromkeys([*named, *nodes]):
        node = nodes.get(name)
        node, options = node if isinstance(node, tuple) else (node, {})
        builder.add_node(name, node or says(name), **options)
    for edge in edges:
        sources, _, target = (part.split() for part in edge.partition(">"))
        source = sources if len(sources) > 1 else sources[0] if sources else START
        builder.add_edge(source, target[0] if target else END)
    return builder


def branch(router, path_map=None, **nodes):
    """`a`, then a router that may lead to `b` or `c`."""
    return build("> a", "b >", "c >", **nodes).add_conditional_edges("a", router, path_map)


def by_intent(state):
    return state["intent"]


def spin(times):
    """One node that runs `times` times."""

    def again(state):
        return "spin" if state["n"] < times else END

    builder = build("> spin", spin=lambda state: {"n": state.get("n", 0) + 1})
    return builder.add_conditional_edges("spin", again, ["spin", END])


def attempt(call, *args, **kwargs):
    """What a call gives its caller: a result, or an exception's type and arguments."""
    try:
        result = call(*args, **kwargs)
        return asyncio.run(result) if inspect.iscoroutine(result) else result
    except Exception as error:
        return type(error), error.args


def drain(stream):
    async def collect():
        return [chunk async for chunk in stream]

    return asyncio.run(collect()) if hasattr(stream, "__aiter__") else list(stream)


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **kwargs):
        return self


def model_that_calls(*rounds):
    """A chat model that calls each round's tools, given by name, and then answers."""
    messages = [
        AIMessage(
            "",
            tool_calls=[
                {"name": name, "args": {"item": "secret-argument"}, "id": f"call-{turn}-{index}"}
                for index, name in enumerate(names)
            ],
        )
        for turn, names in enumerate(rounds)
    ]
    return ScriptedModel(messages=iter([*messages, AIMessage("done")]), disable_streaming=True)


def weigh(item: str) -> str:
    """Weigh an item."""
    return "secret-result"


def thread(name="t", **config):
    return {"configurable": {"thread_id": name}, **config}


def needs(function, parameter):
    """Skip on a LangGraph from before `function` took `parameter`."""
    missing = parameter not in inspect.signature(function).parameters
    return pytest.mark.skipif(missing, reason=f"this LangGraph has no {parameter}=")


both_ways = pytest.mark.parametrize("invoke", ["invoke", "ainvoke"])
