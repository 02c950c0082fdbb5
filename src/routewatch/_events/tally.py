"""The depth, loops and path of one run."""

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

    __slots__ = ("_cut", "_path", "_reentries", "loops", "steps")

    def __init__(self) -> None:
        self.steps = 0
        self.loops = 0
        self._reentries: dict[str, int] = {}
        self._path: list[str] = []
        self._cut = 0

    def visit(self, node: str, loop: bool, on_path: bool = True) -> None:
        if on_path:
            self._path.append(node)
            if len(self._path) > _PATH_HEAD + _PATH_TAIL:
                del self._path[_PATH_HEAD]
                self._cut += 1
        if loop:
            count = self._reentries[node] = self._reentries.get(node, 0) + 1
            if count > self.loops:
                self.loops = count

    def path(self) -> list[str]:
        cut = [f"… {self._cut} more"] if self._cut else []
        return [*self._path[:_PATH_HEAD], *cut, *self._path[_PATH_HEAD:]]
