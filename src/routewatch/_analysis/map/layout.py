"""Place a diagram with Graphviz. It gets only ids and sizes, never the user's text."""

import importlib
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from routewatch._analysis.errors import LogError
from routewatch._analysis.map import metrics
from routewatch._analysis.map.diagram import Arrow, Diagram, Frame

Point = tuple[float, float]

# Graphviz's time grows much faster than the graph.
ARROW_LIMIT = 600
_PAGE_WIDTH = 1400
_SMALLEST_SCALE = 0.8
_POINTS_PER_INCH = 72


@dataclass(frozen=True, slots=True)
class Layout:
    """By id, with y downward. A curve is a cubic spline's points, from source to target."""

    width: float
    height: float
    centres: dict[str, Point]
    curves: dict[str, list[Point]]
    labels: dict[str, Point]
    frames: dict[str, tuple[Point, Point]]


def graphviz() -> Any:
    try:
        return importlib.import_module("pygraphviz")
    except ImportError:
        raise LogError("the route map needs an extra: pip install 'routewatch[map]'") from None


def place(diagram: Diagram) -> Layout:
    """Left to right if that fits the page's width, else whichever way is narrower."""
    across = _run(diagram, "LR")
    if across.width * _SMALLEST_SCALE <= _PAGE_WIDTH:
        return across
    return min(across, _run(diagram, "TB"), key=lambda layout: layout.width)


def _run(diagram: Diagram, direction: str) -> Layout:
    source = "\n".join(_dot(diagram, direction))
    placed = json.loads(graphviz().AGraph(string=source).draw(format="json0", prog="dot"))
    _, _, width, height = map(float, placed["bb"].split(","))

    def points(text: str) -> list[Point]:
        numbers = [float(number) for number in text.replace(",", " ").split()]
        return [(x, height - y) for x, y in zip(numbers[::2], numbers[1::2], strict=True)]

    layout = Layout(width, height, {}, {}, {}, {})
    for item in placed.get("objects", ()):
        if "pos" in item:
            layout.centres[item["name"]] = points(item["pos"])[0]
        elif "bb" in item:
            (left, bottom), (right, top) = points(item["bb"])
            layout.frames[item["name"]] = (left, top), (right, bottom)
    edges = {edge["id"]: edge for edge in placed.get("edges", ())}
    for arrow in diagram.arrows:
        edge = edges[arrow.id]
        if "pos" in edge:
            curve = points(edge["pos"])
            layout.curves[arrow.id] = curve[::-1] if arrow.backward else curve
        else:  # Graphviz gives up on a rare edge.
            start, end = layout.centres[arrow.source.id], layout.centres[arrow.target.id]
            layout.curves[arrow.id] = [start, start, end, end]
        if "lp" in edge:
            layout.labels[arrow.id] = points(edge["lp"])[0]
    return layout


def _dot(diagram: Diagram, direction: str) -> Iterator[str]:
    yield "digraph {"
    yield f"rankdir={direction}; nodesep=0.3; ranksep=0.4; newrank=true; nslimit=20;"
    yield 'node [shape=box, style=rounded, fixedsize=true, label=""]; edge [dir=none];'
    yield from _contents(diagram.root)
    busiest = max((arrow.traffic for arrow in diagram.arrows), default=0)
    yield from (_edge(arrow, busiest) for arrow in diagram.arrows)
    yield "}"


def _contents(frame: Frame) -> Iterator[str]:
    for box in frame.boxes:
        width, height = (size / _POINTS_PER_INCH for size in metrics.box_size(box))
        shape = ", shape=circle" * (box.kind == "port")
        yield f"{box.id} [width={width:.3f}, height={height:.3f}{shape}];"
    for inner in frame.frames:
        yield f"subgraph {inner.id} {{ margin=16; label={_space(*metrics.caption_size(inner))};"
        yield from _contents(inner)
        yield "}"


def _edge(arrow: Arrow, busiest: int) -> str:
    # Turned round, an arrow that closes a cycle cannot push its target down the page.
    ends = (arrow.target, arrow.source) if arrow.backward else (arrow.source, arrow.target)
    weight = 1 + round(8 * math.sqrt(arrow.traffic / (busiest or 1)))
    label = f", label={_space(*metrics.label_size(arrow.label))}" if arrow.label else ""
    return f"{ends[0].id} -> {ends[1].id} [id={arrow.id}, weight={weight}{label}];"


def _space(width: float, height: float) -> str:
    """An empty label of a given size."""
    size = f'FIXEDSIZE="TRUE" WIDTH="{width:.0f}" HEIGHT="{height:.0f}"'
    return f'<<TABLE BORDER="0" {size}><TR><TD></TD></TR></TABLE>>'
