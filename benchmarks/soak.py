"""Memory over 100,000 runs with every sink on: `python3 dev.py bench soak [RUNS]`.

Of every hundred runs, ten return an unknown label never seen before, one abandons its stream, and
one builds and instruments a graph of its own. Linux only, as it reads `/proc`.
"""

import gc
import logging
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from langgraph.graph import START, StateGraph
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from prometheus_client import REGISTRY

import routewatch
from benchmarks import workloads


@routewatch.router(routes=["known"], fallback="known", evidence=["n"])
def pick(state: workloads.State) -> str:
    return "known" if state["n"] % 10 else f"unknown {state['n']}"


def build(**sinks: Any) -> Any:
    builder = StateGraph(workloads.State).add_node("known", lambda state: {})
    graph = builder.add_conditional_edges(START, pick).compile()
    return routewatch.instrument(graph, name="soak", **sinks)


def main(runs: int) -> None:
    logging.getLogger("routewatch").setLevel(logging.ERROR)
    reader, tracer_provider = InMemoryMetricReader(), workloads.tracing()[0]
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "log")
        sinks = {"tracer_provider": tracer_provider, "meter_provider": MeterProvider([reader])}
        app = build(log=log, **sinks)
        print("| Runs counted | Resident memory | Python objects |\n|---|---|---|")
        for n in range(1, runs + 1):
            if n % 100 == 1:
                next(app.stream({"n": n}))
            else:
                (build(log=log, **sinks) if n % 100 == 2 else app).invoke({"n": n})
            if n % (runs // 10) == 0:
                tracer_provider.force_flush()
                reader.collect()
                log.unlink()
                gc.collect()
                pages = int(Path("/proc/self/statm").read_text().split()[1])
                counted = REGISTRY.get_sample_value("langgraph_run_steps_count", {"graph": "soak"})
                print(
                    f"| {counted:,.0f} | {pages * os.sysconf('SC_PAGE_SIZE') / 1e6:.1f} MB "
                    f"| {len(gc.get_objects()):,} |",
                    flush=True,
                )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
