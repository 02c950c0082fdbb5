"""State that a forked child must not share with its parent."""

import os
import threading
import weakref


class ForkAware:
    """Has a lock, and gets a new one in a forked child, where its holder may not exist."""

    def __init__(self) -> None:
        # Re-entrant, since the garbage collector may end an abandoned run at any allocation.
        self.lock = threading.RLock()
        _fork_aware.add(self)

    def after_fork(self) -> None:
        self.lock = threading.RLock()


_fork_aware: weakref.WeakSet[ForkAware] = weakref.WeakSet()


def _after_fork() -> None:
    for item in list(_fork_aware):
        item.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
