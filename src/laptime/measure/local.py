"""Runs a side in the caller's own process, for functions that cannot be sent to a worker."""

import contextlib
import io
import sys
import time
from collections.abc import Iterator
from typing import Any

from .runner import SideFailed
from .worker import imports
from .worker.failure import explain
from .worker.timing import Timing
from .worker.workload import Builder

# The layout of one process is all that is sampled here, and layouts alone differ by this much.
LAYOUT_ALLOWANCE = 0.025

_LOOK_SECONDS = 0.005
_LONGEST_SPIN_SECONDS = 0.2


class LocalRunner:
    def __init__(self, label: str, builder: Builder, case: str, quiet: bool) -> None:
        self.label = label
        self.has_children = False
        self._threaded = False
        with self._guarded(quiet):
            self._timing = Timing(builder, case)

    def ask(self, command: str, *arguments: Any) -> Any:
        if command == "bind":
            return None  # The threads are the caller's own.
        if command == "provenance":
            return {}, imports.library_versions()
        with self._guarded(quiet=True):
            reply = getattr(self._timing, command)(*arguments)
        if command == "end_census":
            self._threaded = reply["threaded"]
        if command == "describe":
            reply["peak_memory_bytes"] = None  # It would be the whole process's.
        if command == "turn" and self._threaded:
            _wait_for_pools_to_sleep()
        return reply

    def close(self) -> None:
        self._timing.close()

    @contextlib.contextmanager
    def _guarded(self, quiet: bool) -> Iterator[None]:
        shown = io.StringIO() if quiet else sys.stderr
        try:
            with contextlib.redirect_stdout(shown), contextlib.redirect_stderr(shown):
                yield
        except (Exception, SystemExit) as error:
            raise SideFailed(self.label, explain(error)) from None


def _wait_for_pools_to_sleep() -> None:
    """A pool spins for a while after its work, and here it cannot be suspended."""
    deadline = time.monotonic() + _LONGEST_SPIN_SECONDS
    while time.monotonic() < deadline:
        before = time.process_time()
        time.sleep(_LOOK_SECONDS)
        if time.process_time() - before < _LOOK_SECONDS / 10:
            return
