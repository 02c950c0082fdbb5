"""The rules of `routewatch check`, over a graph's facts."""

from routewatch._analysis.check import guarantees, loops, routes
from routewatch._analysis.check.findings import CODES, Finding
from routewatch._analysis.check.flow import Flow
from routewatch._events.facts import Facts


def audit(facts: Facts) -> list[Finding]:
    """The findings of one graph, without those of its subgraphs. The gravest come first."""
    if not facts.readable:
        message = "This is not a StateGraph, so it has no edges or routers to read."
        return [Finding("no-structure", facts.graph, message, "Observe it at run time instead.")]
    flow = Flow(facts)
    found = [*routes.findings(flow), *loops.findings(flow), *guarantees.findings(flow)]
    return sorted(found, key=lambda finding: list(CODES).index(finding.code))
