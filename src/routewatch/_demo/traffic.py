"""Seeded support tickets. Each carries what a model would have made of it."""

import random
from dataclasses import dataclass


@dataclass(frozen=True)
class Ticket:
    label: str
    """What the classifier answers."""
    confidence: float
    searches: int
    """How many searches it takes to find a relevant article."""
    tool_calls: tuple[str, ...]
    order: int


def next_ticket(rng: random.Random, bad_prompt: bool) -> Ticket:
    """The bad prompt capitalises a label, writes vaguer searches, and invents a tool."""
    label = rng.choices(("question", "order", "clarify"), (56, 34, 10))[0]
    searches = rng.choices((1, 2, 3), (70, 22, 8))[0]
    tool_calls = ("find_order", "track_parcel", "refund")[: rng.choices((1, 2, 3), (4, 4, 2))[0]]
    slip, vague, invent = rng.random(), rng.random(), rng.random()
    if bad_prompt:
        if label == "question" and slip < 0.55:
            label = "Question"
        if vague < 0.3:
            searches += 2
        if invent < 0.08:
            tool_calls = (*tool_calls, "cancel_order")
    return Ticket(
        label, round(rng.uniform(0.6, 0.99), 2), searches, tool_calls, rng.randrange(1000)
    )
