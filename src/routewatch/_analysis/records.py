"""The shape of a record, checked once so that no reader has to distrust a field."""

import math
from typing import Any

Record = dict[str, Any]

# For each event, the fields that it cannot do without.
_REQUIRED = {
    event: frozenset(("time", "graph", *fields))
    for event, fields in {
        "graph": (),
        "run_start": ("run",),
        "node": ("node",),
        "decision": ("source", "router", "label", "target"),
        "transition": ("source", "target"),
        "tool_error": ("tool",),
        "violation": ("invariant",),
        "run_end": ("run",),
    }.items()
}
EVENTS = frozenset(_REQUIRED)

_TEXT_FIELDS = """
    time graph run thread_id trace_id checkpoint_id checkpoint_ns parent_run parent_node node
    source router label target tool invariant outcome error
"""
_TYPES: dict[str, type] = {
    **dict.fromkeys(_TEXT_FIELDS.split(), str),
    **dict.fromkeys(("step", "count", "steps", "loops", "recursion_limit"), int),
    **dict.fromkeys(("resumed", "loop", "cached"), bool),
    **dict.fromkeys(("evidence", "fallback", "subgraphs"), dict),
    **dict.fromkeys(("nodes", "edges", "routers"), list),
}
_LARGEST_COUNT = 2**63


def well_formed(record: Record) -> bool:
    """Whether a record of a known event has the documented fields. Drops those that are null."""
    if None in record.values():
        for key in [key for key, value in record.items() if value is None]:
            del record[key]
    for key, value in record.items():
        if key in _TYPES and type(value) is not _TYPES[key]:
            return False
    event = record["event"]
    if not record.keys() >= _REQUIRED[event]:
        return False
    check = _CHECKS.get(event)
    return check is None or check(record)


def _decision(record: Record) -> bool:
    if not all(map(_is_scalar, record.get("evidence", {}).values())):
        return False
    fallback = record.get("fallback")
    return fallback is None or (
        _all_text(fallback.get(key) for key in ("reason", "action"))
        and _all_text(fallback.get(key, "") for key in ("raw_label", "nearest_route", "error"))
    )


def _transition(record: Record) -> bool:
    return bool(0 < record.get("count", 1) < _LARGEST_COUNT)


def _run_end(record: Record) -> bool:
    amounts = (record.get(key, 0) for key in ("steps", "loops", "seconds"))
    return all(type(n) in (int, float) and 0 <= n < _LARGEST_COUNT for n in amounts)


def _graph(record: Record) -> bool:
    return (
        _all_text(record.get("nodes", ()))
        and _all_text(record.get("subgraphs", {}).values())
        and all(type(e) is list and len(e) == 2 and _all_text(e) for e in record.get("edges", ()))
        and all(map(_is_router, record.get("routers", ())))
    )


def _is_router(router: object) -> bool:
    if not isinstance(router, dict):
        return False
    routes = router.get("routes", {})
    return (
        _all_text((router.get("source"), router.get("router")))
        and isinstance(routes, dict)
        and _all_text(routes.values())
    )


def _is_scalar(value: object) -> bool:
    return math.isfinite(value) if type(value) is float else type(value) in (str, int, bool)


def _all_text(values: Any) -> bool:
    return all(type(value) is str for value in values)


_CHECKS = {"decision": _decision, "transition": _transition, "run_end": _run_end, "graph": _graph}
