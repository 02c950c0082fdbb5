"""Where the decision log's lines go: a file, or Python's logging."""

import logging
import os
import stat
import weakref
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from routewatch._sinks.forks import ForkAware

_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}
_FLAGS = os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)


class Output(Protocol):
    @property
    def lock(self) -> AbstractContextManager[object]:
        """To be held around the calls below."""

    def generation(self) -> int:
        """A number that changes whenever a new file has begun."""

    def write(self, line: str) -> None: ...


class LoggerOutput:
    lock = nullcontext()

    def __init__(self, logger: logging.Logger) -> None:
        self._logger = logger
        # Left at the root's default of WARNING, the logger would drop what was just asked for.
        if logger.level == logging.NOTSET:
            logger.setLevel(logging.INFO)
        if not logger.hasHandlers():
            logger.addHandler(_StdoutUntilConfigured(logger))

    def generation(self) -> int:
        return 0

    def write(self, line: str) -> None:
        self._logger.info("%s", line)


class _StdoutUntilConfigured(logging.Handler):
    """Prints records until the application sets up a handler, so none is lost or doubled."""

    def __init__(self, logger: logging.Logger) -> None:
        super().__init__()
        self._logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        parent = self._logger.parent if self._logger.propagate else None
        if len(self._logger.handlers) == 1 and not (parent and parent.hasHandlers()):
            print(record.getMessage() + "\n", end="", flush=True)


class FileOutput(ForkAware):
    """Appends each line with one unbuffered write.

    The system keeps such writes whole between processes, and a line once written survives the
    death of the process.
    """

    def __init__(self, path: str) -> None:
        super().__init__()
        self._path = path
        self._generation = self._size = 0
        try:
            self._open()
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
            raise type(error)(
                f"routewatch cannot write its log to {path!r}: {error.strerror}. "
                "Name a file in a folder that exists and that this user may write to."
            ) from None

    def generation(self) -> int:
        try:
            found = os.stat(self._path)
        except FileNotFoundError:
            found = None
        if found is None or not os.path.samestat(found, self._opened):
            self._open()
        elif found.st_size < self._size:
            self._generation += 1
            self._size, self._torn = found.st_size, False
        else:
            self._size = found.st_size
        return self._generation

    def write(self, line: str) -> None:
        data = b"\n" * self._torn + line.encode() + b"\n"
        written = os.write(self._fd, data)
        self._torn = data[written - 1 : written] != b"\n"
        if stat.S_ISREG(self._opened.st_mode):
            self._size += written
        if written < len(data):
            raise OSError(f"the log took only {written} of a record's {len(data)} bytes")

    def _open(self) -> None:
        # Opened again, a redirected stream would get a position of its own, and be overwritten.
        stream = _STREAMS.get(self._path)
        shared = stream is not None and stat.S_ISREG(os.fstat(stream).st_mode)
        # Non-blocking, so that a pipe nobody reads costs records and not a run.
        flags = _FLAGS | getattr(os, "O_NONBLOCK", 0)
        fd = os.dup(stream) if stream and shared else os.open(self._path, flags, 0o600)
        if self._generation:
            self._close()
        self._fd = fd
        self._close: weakref.finalize[[int], FileOutput] = weakref.finalize(self, os.close, fd)
        self._close.atexit = False
        self._generation += 1
        self._opened = os.fstat(fd)
        self._size = self._opened.st_size
        self._torn = False
        if stat.S_ISREG(self._opened.st_mode) and not shared:
            if self._size:
                os.lseek(fd, -1, os.SEEK_END)
                self._torn = os.read(fd, 1) != b"\n"
            if self._opened.st_mode & 0o077 and self._owned():
                os.fchmod(fd, 0o600)

    def _owned(self) -> bool:
        return hasattr(os, "geteuid") and self._opened.st_uid == os.geteuid()
