"""The depth, loops and path of one run."""

from collections import deque
from collections.abc import Iterable

_PATH_HEAD = 48
_PATH_TAIL = 16


def bits(nodes: Iterable[str]) -> dict[str, int]:
    """For each node, the ancestry that holds it alone."""
    return {node: 1 << index for index, node in enumerate(nodes)}


class Tally:
    """Counts a run's steps and re-entries, at a constant cost per step.

    A node's *ancestry* is the set of nodes on the paths that led to it, held as a bit mask. A
    visit is a re-entry when the node is in its own ancestry, which tells a loop from a join that
    two branches reach in different steps.
    """

    __slots__ = ("_head", "_reentries", "_tail", "_visits", "loops", "steps")

    def __init__(self) -> None:
        self.steps = 0
        self.loops = 0
        self._reentries: dict[str, int] = {}
        self._visits = 0
        self._head: list[str] = []
        self._tail: deque[str] = deque(maxlen=_PATH_TAIL)

    def visit(self, node: str, loop: bool, first_in_step: bool = True) -> None:
        if first_in_step:
            self._visits += 1
            (self._head if self._visits <= _PATH_HEAD else self._tail).append(node)
        if loop:
            count = self._reentries[node] = self._reentries.get(node, 0) + 1
            if count > self.loops:
                self.loops = count

    def path(self) -> list[str]:
        cut = self._visits - _PATH_HEAD - _PATH_TAIL
        return [*self._head, *([f"… {cut} more"] if cut > 0 else []), *self._tail]
