"""Every kind of label, through every way of routing, against what LangGraph really does."""

import logging
from collections import defaultdict
from enum import Enum, StrEnum
from typing import Literal

import pytest
from langchain_core.runnables import RunnableLambda
from langgraph.errors import InvalidUpdateError
from langgraph.graph import END, START
from langgraph.types import Command, Send
from opentelemetry.trace import StatusCode

from tests.support.graphs import attempt, both_ways, branch, build, by_intent

Plain = Enum("Plain", {"B": "plain"})
Mixed = Enum("Mixed", {"B": "b"}, type=str)
Text = StrEnum("Text", {"B": "b"})

LOST = ("__unknown__", "__none__")
B = ("b", "b")
DROPPED = ([LOST], "dropped", None)
QUIET = ([("__none__", "__none__")], None, None)
RUNS_B = ([B], None, None)
GOOD_RUNS = ([B, LOST], "dropped", None)


def raises(kind):
    return ([LOST], "raised", kind)


def takes(route, target):
    return ([(route, target)], None, None)


KEY = raises(KeyError)
PATH_MAP = {"b": "b", True: "b", 7: "b", Plain.B: "b"}

# The label, then the outcome with a path map, with none, and as a goto.
TABLE = {
    "unknown": ("nope", KEY, DROPPED, DROPPED),
    "empty": ("", KEY, DROPPED, DROPPED),
    "END as text": ("END", KEY, DROPPED, DROPPED),
    "node outside the map": ("c", KEY, takes("c", "c"), takes("c", "c")),
    "END": (END, KEY, takes(END, END), takes(END, END)),
    "START": (START, KEY, raises(ValueError), DROPPED),
    "None": (None, KEY, raises(ValueError), raises(TypeError)),
    "[None]": ([None], KEY, raises(ValueError), DROPPED),
    "[]": ([], QUIET, QUIET, QUIET),
    "[good, bad]": (["b", "nope"], KEY, GOOD_RUNS, GOOD_RUNS),
    "[bad, bad]": (["x", "y"], KEY, DROPPED, DROPPED),
    "[b, b]": (["b", "b"], RUNS_B, RUNS_B, RUNS_B),
    "tuple": (("b",), RUNS_B, RUNS_B, RUNS_B),
    "True": (True, takes("True", "b"), DROPPED, raises(TypeError)),
    "False": (False, KEY, DROPPED, raises(TypeError)),
    "1 for True": (1, takes("True", "b"), DROPPED, raises(TypeError)),
    "int": (7, takes("7", "b"), DROPPED, raises(TypeError)),
    "Enum": (Plain.B, takes("plain", "b"), DROPPED, raises(TypeError)),
    "(str, Enum)": (Mixed.B, RUNS_B, DROPPED, DROPPED),
    "StrEnum": (Text.B, RUNS_B, RUNS_B, RUNS_B),
    "set": ({"b"}, raises(TypeError), DROPPED, RUNS_B),
    "dict": ({"b": 1}, raises(TypeError), DROPPED, RUNS_B),
    "Command": (Command(goto="b"), KEY, DROPPED, None),
    "Send": (Send("c", {}), takes("c", "c"), takes("c", "c"), takes("c", "c")),
    "Send(unknown)": (Send("nope", {}), DROPPED, DROPPED, DROPPED),
    "Send(END)": (Send(END, {}), raises(InvalidUpdateError), raises(InvalidUpdateError), DROPPED),
}


def graph_for(way, label):
    if way == "goto":
        return build("> a", "b >", "c >", a=lambda state: Command(goto=label)).compile()
    path_map = PATH_MAP if way.endswith("with a map") else None
    if way.startswith("entry"):
        return build("b >", "c >").add_conditional_edges(START, lambda s: label, path_map).compile()
    return branch(lambda state: label, path_map).compile()


@both_ways
@pytest.mark.parametrize(
    ("way", "label", "expected"),
    [
        pytest.param(way, row[0], row[column], id=f"{name}-{way}")
        for name, row in TABLE.items()
        for way, column in (
            ("router with a map", 1),
            ("entry with a map", 1),
            ("router", 2),
            ("entry", 2),
            ("goto", 3),
        )
        if row[column]
    ],
)
def test_label(seen, invoke, way, label, expected):
    decisions, action, error = expected
    bare = attempt(getattr(graph_for(way, label), invoke), {})
    assert attempt(getattr(seen.instrument(graph_for(way, label)), invoke), {}) == bare
    source = START if way.startswith("entry") else "a"
    router = "__command__" if way == "goto" else "condition"
    assert seen.decisions(source=source, router=router) == dict.fromkeys(decisions, 1)
    assert seen.fallbacks() == ({("unknown_route", action): 1} if action else {})
    assert seen.runs() == {"error" if error else "completed": 1}
    targets = [target for _, target in decisions if target != "__none__"]
    assert seen.transitions(source=source) == {(source, target): 1 for target in targets}
    if error:
        assert bare[0] is error
    else:
        assert [node for node in (bare or {}).get("log", []) if node != "a"] == [
            target for target in targets if target != END
        ]
    failed = [s for s in seen.spans("route") if s.status.status_code is StatusCode.ERROR]
    assert (len(seen.spans("route")), len(failed)) == (len(decisions), bool(action))


def hinted(state) -> Literal["b", "c"]:
    return state["intent"]


@pytest.mark.parametrize(
    ("router", "path_map"), [(by_intent, ["b", "c"]), (by_intent, {"b": "b"}), (hinted, None)]
)
def test_lists_and_literal_hints_are_path_maps(seen, router, path_map):
    app = seen.instrument(branch(router, path_map).compile())
    app.invoke({"intent": "b"})
    with pytest.raises(KeyError):
        app.invoke({"intent": "a"})
    assert seen.decisions() == {B: 1, LOST: 1}


def test_none_and_end_work_as_keys(seen):
    app = seen.instrument(branch(by_intent, {None: "b", END: END}).compile())
    app.invoke({"intent": None})
    app.invoke({"intent": END})
    assert seen.decisions() == {("None", "b"): 1, (END, END): 1}


def test_a_str_enum_mixin_as_the_maps_target_is_dropped(seen, caplog):
    seen.instrument(branch(lambda state: "b", {"b": Mixed.B}).compile()).invoke({})
    assert seen.fallbacks() == {("unknown_route", "dropped"): 1}
    assert "(str, Enum)" in caplog.text


def test_a_defaultdict_is_a_fallback_whose_new_keys_never_become_routes(seen):
    builder = branch(by_intent, defaultdict(lambda: "c", b="b"))
    for _ in range(2):
        app = seen.instrument(builder.compile())
        assert app.invoke({"intent": "user text"})["log"] == ["a", "c"]
    assert seen.decisions() == {("__unknown__", "c"): 2}
    assert seen.fallbacks() == {("unknown_route", "handled"): 2}
    assert "user text" not in str(seen.prometheus_samples())


def test_a_runnable_that_a_router_returns_gives_the_label(seen):
    seen.instrument(branch(lambda s: RunnableLambda(lambda s: "b"), ["b"]).compile()).invoke({})
    assert seen.decisions() == {B: 1}


def test_a_key_error_inside_the_router_is_not_an_unknown_label(seen):
    with pytest.raises(KeyError, match="intent"):
        seen.instrument(branch(by_intent, ["b"]).compile()).invoke({})
    assert seen.decisions() == {("__error__", "__none__"): 1}
    assert seen.fallbacks() == {("router_error", "raised"): 1}
    assert seen.span("route").attributes["error.type"] == "KeyError"


class Hostile:
    def __str__(self):
        raise RuntimeError("no text")

    __repr__ = __str__


class HostileText(str):
    def __getitem__(self, _):
        raise RuntimeError("no slices")


@pytest.mark.parametrize("path_map", [None, ["b"]])
@pytest.mark.parametrize(
    "label",
    [Hostile(), HostileText("x"), "x" * 2**20, "\ud800", 10**5000, {1: [0] * 10**5}, b"x" * 999],
    ids=["str raises", "slice raises", "megabyte", "surrogate", "huge int", "nested", "bytes"],
)
def test_any_label_is_reported_within_bounds_and_changes_nothing(seen, label, path_map, caplog):
    caplog.set_level(logging.ERROR, "langgraph")
    graph = branch(lambda state: label, path_map).compile()
    assert attempt(seen.instrument(graph).invoke, {}) == attempt(graph.invoke, {})
    assert seen.decisions() == {LOST: 1}
    assert 0 < len(seen.span("route").attributes["langgraph.fallback.raw_label"].encode()) <= 66


def test_a_generator_label_is_not_consumed(seen):
    label = (name for name in ["b"])
    seen.instrument(branch(lambda state: label).compile()).invoke({})
    assert seen.fallbacks() == {("unknown_route", "dropped"): 1}
    assert list(label) == ["b"]


def test_a_generator_goto_is_counted_although_langgraph_uses_it_up(seen):
    graph = build("> a", "b >", a=lambda state: Command(goto=iter(["b", "nope"]))).compile()
    assert seen.instrument(graph).invoke({})["log"] == ["b"]
    assert seen.decisions() == {B: 1, LOST: 1}


def test_the_first_loss_of_each_kind_warns_once(seen, caplog):
    app = seen.instrument(branch(by_intent, {"question": "b"}).compile())
    for state in ({"intent": "Question"}, {"intent": "other"}, {}, {}):
        attempt(app.invoke, state)
    unknown, error = (r.getMessage() for r in caplog.records if r.name == "routewatch")
    assert "router 'by_intent' after 'a' chose 'Question'" in unknown
    assert "nearest is 'question'" in unknown
    assert "raised KeyError" in error
