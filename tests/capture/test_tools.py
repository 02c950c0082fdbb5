import asyncio
import contextlib

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, RetryPolicy, interrupt

from tests.support.graphs import attempt, both_ways, model_that_calls, thread, weigh

HELLO = {"messages": ["hi"]}


def broken(item: str) -> str:
    """Fail."""
    raise OSError("secret-message")


def ask(item: str) -> str:
    """Ask a person."""
    return interrupt("ok?")


def loop(tools, *rounds, **options):
    model = model_that_calls(*rounds)
    builder = StateGraph(MessagesState)
    builder.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_node("tools", tools, **options).add_edge(START, "model").add_edge("tools", "model")
    return builder.add_conditional_edges("model", tools_condition)


def errors(seen):
    return seen.by("langgraph_tool_errors_total", "graph_node", "tool")


@both_ways
@pytest.mark.parametrize("kind", ["create_agent", "ToolNode", "with_fallbacks", "inside a node"])
def test_each_call_is_a_decision_and_an_invented_tool_an_unknown_route(seen, invoke, kind):
    rounds = (["weigh", "weigh"], ["wiegh"])
    node = ToolNode([weigh])
    graph = {
        "create_agent": lambda: create_agent(model_that_calls(*rounds), [weigh]),
        "ToolNode": lambda: loop(node, *rounds).compile(),
        "with_fallbacks": lambda: loop(node.with_fallbacks([node]), *rounds).compile(),
        "inside a node": lambda: loop(lambda state: node.invoke(state), *rounds).compile(),
    }[kind]()
    attempt(getattr(seen.instrument(graph), invoke), HELLO)
    assert seen.decisions(router="__tools__", source="tools") == {
        ("weigh", "tools"): 2,
        ("__unknown__", "tools"): 1,
    }
    assert seen.fallbacks() == {("unknown_route", "handled"): 1}
    assert errors(seen) == {}
    *_, invented = seen.spans("route tools")[:4]
    assert "weigh" in {s.attributes.get("langgraph.fallback.nearest_route") for s in seen.spans()}
    assert "secret" not in invented.to_json()


@both_ways
@pytest.mark.parametrize(("handle", "outcome"), [(True, "completed"), (False, "error")])
def test_a_failure_counts_whether_or_not_it_becomes_a_message(
    seen, tmp_path, invoke, handle, outcome
):
    graph = loop(ToolNode([weigh, broken], handle_tool_errors=handle), ["weigh"], ["broken"])
    attempt(getattr(seen.instrument(graph.compile(), log=tmp_path / "log"), invoke), HELLO)
    assert errors(seen) == {("tools", "broken"): 1}
    assert seen.decisions(router="__tools__") == {("weigh", "tools"): 1, ("broken", "tools"): 1}
    assert (seen.runs(), seen.fallbacks()) == ({outcome: 1}, {})
    exported = [span.to_json() for span in seen.spans()]
    assert "secret" not in str([exported, (tmp_path / "log").read_text()])


def test_declared_tools_start_at_zero(seen):
    seen.instrument(create_agent(model_that_calls(), [weigh]))
    assert {"graph": "g", "graph_node": "tools", "tool": "weigh"} in seen.series(
        "langgraph_tool_errors_total"
    )


def test_calls_that_an_interrupt_repeats_count_once(seen):
    app = seen.instrument(loop(ToolNode([weigh, ask]), ["weigh", "ask"]).compile(InMemorySaver()))
    app.invoke(HELLO, thread())
    app.invoke(Command(resume="yes"), thread())
    assert seen.decisions(router="__tools__") == {("weigh", "tools"): 1, ("ask", "tools"): 1}
    assert errors(seen) == {}


def test_a_retried_call_is_one_decision_and_each_failure_an_error(seen):
    retry = RetryPolicy(initial_interval=0, jitter=False, retry_on=OSError, max_attempts=3)
    graph = loop(ToolNode([broken], handle_tool_errors=False), ["broken"], retry_policy=retry)
    assert attempt(seen.instrument(graph.compile()).invoke, HELLO)[0] is OSError
    assert seen.decisions(router="__tools__") == {("broken", "tools"): 1}
    assert errors(seen) == {("tools", "broken"): 3}


@pytest.mark.parametrize("graph", [None, Command.PARENT])
def test_a_tool_may_return_a_goto(seen, graph):
    @tool
    def transfer(item: str) -> Command:
        """Hand over."""
        message = ToolMessage("ok", tool_call_id="call-0-0")
        return Command(goto="billing", graph=graph, update={"messages": [message]})

    builder = loop(ToolNode([transfer]), ["transfer"])
    if graph:
        builder = StateGraph(MessagesState).add_node("tools", builder.compile())
        builder.add_edge(START, "tools")
    seen.instrument(builder.add_node("billing", lambda state: {}).compile()).invoke(HELLO)
    assert seen.decisions(router="__tools__") == {("transfer", "tools"): 1}
    assert seen.decisions(router="__command__") == {("billing", "billing"): 1}
    assert seen.transitions(graph="g", target="billing") == {("tools", "billing"): 1}


def test_a_call_that_is_cancelled_while_it_runs_is_still_a_decision(seen):
    async def main():
        running = asyncio.Event()

        async def hang(item: str) -> str:
            """Never answer."""
            running.set()
            await asyncio.Event().wait()

        app = seen.instrument(loop(ToolNode([hang]), ["hang"]).compile())
        run = asyncio.create_task(app.ainvoke(HELLO))
        await running.wait()
        run.cancel()
        await asyncio.wait([run])

    asyncio.run(main())
    assert (seen.decisions(router="__tools__"), errors(seen)) == ({("hang", "tools"): 1}, {})


def test_middleware_that_retries_and_hides_errors_hides_nothing_from_the_counts(seen):
    @wrap_tool_call
    def soothe(request, handler):
        for _ in range(2):
            with contextlib.suppress(OSError):
                handler(request)
        return ToolMessage("fine", tool_call_id=request.tool_call["id"])

    agent = create_agent(model_that_calls(["broken", "invented"]), [broken], middleware=[soothe])
    seen.instrument(agent).invoke(HELLO)
    assert errors(seen) == {("tools", "broken"): 2}
    assert seen.decisions(router="__tools__") == {
        ("broken", "tools"): 1,
        ("__unknown__", "tools"): 1,
    }
