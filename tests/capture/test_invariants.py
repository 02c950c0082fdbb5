import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END
from langgraph.types import Command, Send, interrupt

import routewatch
from routewatch.invariants import at_most, never, only_after, when_set
from tests.support.graphs import branch, build, by_intent, spin, thread


def violations(seen):
    return seen.by("langgraph_invariant_violations_total", "invariant")


def guarded(**nodes):
    builder = build("> a", "auth > wait", "wait > api", **nodes)
    return builder.add_conditional_edges("a", by_intent)


def test_a_violation_is_counted_marked_and_logged_and_the_run_goes_on(seen, caplog, tmp_path):
    rules = [only_after("api", "auth")]
    app = seen.instrument(guarded().compile(), invariants=rules, log=tmp_path / "log")
    assert seen.series("langgraph_invariant_violations_total") == [
        {"graph": "g", "invariant": "api only after auth"}
    ]
    app.invoke({"intent": "auth"})
    assert violations(seen) == {}
    assert app.invoke({"intent": "api"})["log"] == ["a", "api"]
    assert violations(seen) == {"api only after auth": 1}
    span = seen.spans("invoke_workflow")[1]
    assert span.attributes["langgraph.run.violations"] == ("api only after auth",)
    assert span.events[0].attributes["langgraph.node"] == "api"
    assert "node 'api' broke the invariant 'api only after auth'" in caplog.text
    assert '"event":"violation"' in (tmp_path / "log").read_text()


def test_running_beside_the_prerequisite_is_not_running_after_it(seen):
    graph = build("> auth", "> api").compile()
    seen.instrument(graph, invariants=[only_after("api", "auth")]).invoke(
        {}, {"max_concurrency": 1}
    )
    assert violations(seen) == {"api only after auth": 1}


@pytest.mark.parametrize(("intent", "expected"), [("auth", 0), ("wait", 1)])
def test_a_resumed_run_is_judged_with_what_came_before(seen, intent, expected):
    graph = guarded(wait=lambda state: {"n": interrupt("?")}).compile(InMemorySaver())
    graph.invoke({"intent": intent}, thread())
    app = seen.instrument(graph, invariants=[only_after("api", "auth", name="auth first")])
    app.invoke(Command(resume=1), thread())
    assert violations(seen).get("auth first", 0) == expected


def test_a_new_turn_starts_afresh(seen):
    app = seen.instrument(
        guarded().compile(InMemorySaver()), invariants=[only_after("api", "auth")]
    )
    app.invoke({"intent": "auth"}, thread())
    app.invoke({"intent": "api"}, thread())
    assert violations(seen) == {"api only after auth": 1}


def test_never(seen):
    app = seen.instrument(
        branch(by_intent).compile(), invariants=[never("a", "c"), never("a", END)]
    )
    for intent in ("b", "c", Send("c", {}), END):
        app.invoke({"intent": intent})
    assert violations(seen) == {"never a to c": 2, "never a to __end__": 1}


@pytest.mark.parametrize(
    ("error", "goes", "expected"),
    [("boom", "c", 0), (None, "b", 0), ("boom", "b", 1), ("boom", END, 1), ("boom", ["b", "c"], 1)],
)
def test_when_set(seen, error, goes, expected):
    graph = branch(by_intent, a=lambda s: {"error": error}, c=lambda s: {"error": "kept"}).compile()
    rule = when_set("error", then="c", name="recover")
    seen.instrument(graph, invariants=[rule]).invoke({"intent": goes})
    assert violations(seen).get("recover", 0) == expected


@pytest.mark.parametrize(("times", "expected"), [(3, 0), (4, 1), (9, 1)])
def test_a_budget_is_broken_once_per_run(seen, times, expected):
    seen.instrument(spin(times).compile(), invariants=[at_most("spin", 3)]).invoke({})
    assert violations(seen).get("spin at most 3", 0) == expected


def test_a_subgraphs_node_of_the_same_name_is_not_judged(seen):
    graph = build("> spin", spin=spin(5).compile()).compile()
    seen.instrument(graph, invariants=[at_most("spin", 1)]).invoke({})
    assert violations(seen) == {}


@pytest.mark.parametrize(
    ("rules", "fix"),
    [
        ([only_after("api", "auht")], "Did you mean 'auth'"),
        ([never("zzz", "api")], "Use one of"),
        ([when_set("eror", then="a")], "state key 'eror'.*'error'"),
        ([at_most("a", 1), at_most("a", 1)], "another name="),
        (["api after auth"], "only_after"),
        (at_most("a", 1), "a list"),
    ],
)
def test_a_wrong_invariant_fails_at_set_up(rules, fix):
    with pytest.raises((TypeError, ValueError), match=fix):
        routewatch.instrument(guarded().compile(), invariants=rules)


def test_a_value_that_a_subgraph_writes_back_is_not_set_anew(seen):
    nodes = {"a": lambda state: {"error": "boom"}, "sub": build("> x").compile()}
    graph = build("> a", "a > recover", "recover > sub", "sub > b", **nodes).compile()
    seen.instrument(graph, invariants=[when_set("error", then="recover")]).invoke({})
    assert violations(seen) == {}
