"""Whether the cost grows linearly with a run's size: `python3 dev.py bench scaling`.

LangGraph's own cost for a wide fan-out is not linear, and would drown a difference of two totals.
So this times routewatch itself, by sampling which package the running code belongs to.
"""

import asyncio
import signal
import time
from collections import Counter
from types import FrameType
from typing import Any

import routewatch
from benchmarks import workloads


def measure(graph: Any) -> tuple[float, float]:
    """CPU seconds of one run: in all, and in routewatch with the sinks that it calls."""
    samples: Counter[bool] = Counter()

    def sample(_: int, frame: FrameType | None) -> None:
        while frame is not None:
            package = frame.f_globals.get("__name__", "").partition(".")[0]
            if package in ("routewatch", "langgraph", "langchain_core"):
                break
            frame = frame.f_back
        samples[frame is not None and package == "routewatch"] += 1

    signal.signal(signal.SIGPROF, sample)
    began = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
    asyncio.run(graph.ainvoke(workloads.start()))
    signal.setitimer(signal.ITIMER_PROF, 0)
    seconds = time.process_time() - began
    return seconds, seconds * samples[True] / samples.total()


def main() -> None:
    provider, exporter = workloads.tracing()
    print("| Run | Size | CPU in all | routewatch, per task | Spans |\n|---|---|---|---|---|")
    for name, make in (("loop", workloads.loop), ("fan-out", workloads.fan_out)):
        for size in (1_000, 3_000, 10_000):
            graph = routewatch.instrument(make("async", size), tracer_provider=provider)
            exporter.count, repeats = 0, 10_000 // size
            total, ours = map(sum, zip(*(measure(graph) for _ in range(repeats)), strict=True))
            provider.force_flush()
            print(
                f"| {name} | {size:,} | {total / repeats:.1f} s "
                f"| {ours / repeats / size * 1e6:.0f} µs | {exporter.count // repeats} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
