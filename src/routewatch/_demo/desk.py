"""Runs the demo agent, and reads its figures back from the metrics that it exported."""

import random
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from prometheus_client import CollectorRegistry

import routewatch
from routewatch._demo import agent
from routewatch._demo.traffic import next_ticket


class Figures:
    """The samples of a registry, or the difference between two readings of it."""

    def __init__(self, samples: Counter[tuple[str, frozenset[tuple[str, str]]]]) -> None:
        self._samples = samples

    @classmethod
    def read(cls, registry: CollectorRegistry) -> "Figures":
        samples: Any = Counter()
        for family in registry.collect():
            for sample in family.samples:
                samples[sample.name, frozenset(sample.labels.items())] = sample.value
        return cls(samples)

    def __sub__(self, earlier: "Figures") -> "Figures":
        return Figures(self._samples - earlier._samples)

    def total(self, name: str, **labels: str) -> float:
        return sum(
            value
            for (sample, found), value in self._samples.items()
            if sample == name and found >= labels.items()
        )

    def ratio(self, part: str, whole: str, **labels: str) -> float:
        return self.total(part, **labels) / (self.total(whole, **labels) or 1)

    def values(self, name: str, label: str, **labels: str) -> list[str]:
        """The values of `label` that have been counted, the commonest first."""
        totals: Any = Counter()
        for (sample, found), value in self._samples.items():
            if sample == name and value and found >= labels.items():
                totals[dict(found)[label]] += value
        return [value for value, _ in totals.most_common()]


class Desk:
    def __init__(self, seed: int, log: Path | None, **destinations: Any) -> None:
        self._rng = random.Random(seed)
        self._tickets = 0
        # A checkpointer gives the log its checkpoint ids, and nothing else here needs one.
        self._saver = InMemorySaver() if log else None
        self._app = routewatch.instrument(
            agent.build().compile(self._saver),
            name="support",
            log=log,
            invariants=agent.INVARIANTS,
            **destinations,
        )

    def handle_ticket(self, bad_prompt: bool) -> None:
        self._tickets += 1
        thread = f"ticket-{self._tickets}"
        self._app.invoke(
            {"messages": []},
            {"configurable": {"thread_id": thread}, "recursion_limit": 25},
            context=next_ticket(self._rng, bad_prompt),
        )
        if self._saver is not None:
            self._saver.delete_thread(thread)

    def keep_going(
        self, rate: float, incident_after: float, duration: float, on_incident: Callable[[], None]
    ) -> None:
        began = due = time.monotonic()
        bad_prompt = False
        while (elapsed := time.monotonic() - began) < duration:
            if not bad_prompt and elapsed >= incident_after:
                bad_prompt = True
                on_incident()
            self.handle_ticket(bad_prompt)
            # After a suspend, the missed tickets are not made up for.
            due = max(due + 1 / rate, time.monotonic() - 1)
            time.sleep(max(0, min(due, began + duration) - time.monotonic()))
