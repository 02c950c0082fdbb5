import re

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import START
from langgraph.types import Command, interrupt
from opentelemetry.trace import StatusCode

from tests.support.graphs import attempt, both_ways, branch, build, by_intent, spin, thread


def child(**options):
    return branch(by_intent).compile(**options)


@both_ways
def test_subgraphs_are_labelled_by_how_they_are_reached(seen, invoke):
    named, unnamed = child(name="lookup"), child()
    nodes = {
        "added": build("> deep", deep=child(name="ignored")).compile(),
        "calls": lambda state: named.invoke(state) and unnamed.invoke(state),
        "own": seen.instrument(child(), name="mine"),
    }
    graph = build("> added", "added > calls", "calls > own", **nodes).compile()
    attempt(getattr(seen.instrument(graph), invoke), {"intent": "b"})
    routed = ["g/added/deep", "g/calls/lookup", "g/calls", "mine"]
    assert seen.graphs() == dict.fromkeys(["g", "g/added", *routed], 1)
    assert seen.by("langgraph_route_decisions_total", "graph") == dict.fromkeys(routed, 1)
    assert {labels["graph"] for labels in seen.series("langgraph_runs_total")} == set(seen.graphs())
    root = next(span for span in seen.spans() if span.parent is None)
    assert {span.context.trace_id for span in seen.spans()} == {root.context.trace_id}
    assert seen.span("invoke_workflow mine").parent.span_id == root.context.span_id


def test_a_subgraph_run_by_itself_stays_unobserved(seen):
    inner = child()
    seen.instrument(build("> sub", sub=inner).compile()).invoke({"intent": "b"})
    inner.invoke({"intent": "b"})
    assert seen.decisions() == {("b", "b"): 1}


@both_ways
@pytest.mark.parametrize(
    ("goto", "decision"), [("b", ("b", "b")), ("x", ("__unknown__", "__none__"))]
)
def test_a_handoff_counts_once_in_the_parent(seen, invoke, goto, decision):
    inner = build("> x", x=lambda state: Command(goto=goto, graph=Command.PARENT)).compile()
    attempt(getattr(seen.instrument(build("> sub", "b >", sub=inner).compile()), invoke), {})
    assert seen.decisions() == seen.decisions(graph="g", source="sub") == {decision: 1}
    assert seen.runs() == {"completed": 2}
    assert seen.transitions(graph="g/sub") == {(START, "x"): 1}
    assert {s.status.status_code for s in seen.spans("invoke_workflow")} == {StatusCode.UNSET}


def test_an_interrupt_in_a_subgraph_interrupts_both(seen):
    inner = build("> ask", ask=lambda state: {"n": interrupt("?")}).compile()
    app = seen.instrument(build("> sub", sub=inner).compile(InMemorySaver()))
    app.invoke({}, thread())
    app.invoke(Command(resume=1), thread())
    assert seen.runs() == {"interrupted": 2, "completed": 2}
    assert seen.transitions(graph="g/sub") == {(START, "ask"): 1}


def test_a_subgraphs_recursion_limit_ends_both(seen):
    app = seen.instrument(build("> sub", sub=spin(99).compile()).compile())
    with pytest.raises(GraphRecursionError):
        app.invoke({}, {"recursion_limit": 6})
    assert seen.runs() == {"recursion_limit": 2}
    assert (seen.depth("g"), seen.depth("g/sub")) == ((1, 0), (6, 5))


def test_default_names(seen):
    for graph in (child(name="a/b"), child(), child(), spin(1).compile()):
        seen.instrument(graph, name=None).invoke({"intent": "b"})
    names = {re.sub("-[0-9a-f]{6}$", "-digest", name): n for name, n in seen.graphs().items()}
    assert names == {"a_b": 1, "a-digest": 2, "spin-digest": 1}


def test_a_handoff_with_no_parent_is_an_error(seen):
    graph = build("> x", x=lambda state: Command(goto="b", graph=Command.PARENT)).compile()
    assert attempt(seen.instrument(graph).invoke, {})[0].__name__ == "ParentCommand"
    assert seen.runs() == {"error": 1}
