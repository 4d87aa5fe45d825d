"""Starts, suspends, watches and ends one worker process."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import psutil

from .. import units
from ..results.plan import Plan
from .runner import SideFailed
from .worker.channel import Channel
from .worker.imports import is_ours
from .workspace import Workspace

# Loads this package by its path and under another name, so the side's own packages come first,
# and laptime can time another version of itself.
_BOOT = """\
import sys
if sys.path and not sys.path[0]: del sys.path[0]
import importlib.util
spec = importlib.util.spec_from_file_location("_laptime", sys.argv.pop(1))
sys.modules["_laptime"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["_laptime"])
importlib.import_module("_laptime.measure.worker.server").main()
"""
_PACKAGE = str(Path(__file__).parents[1] / "__init__.py")
_CHECK_EVERY_SECONDS = 0.05
_SECONDS_TO_START = 120.0
_SECONDS_TO_LEAVE = 2.0
_LOOKS_FOR_SUSPENSION = 1000


class Limits(NamedTuple):
    timeout: float
    memory_bytes: int
    scratch: Path

    @classmethod
    def of(cls, plan: Plan, workspace: Workspace) -> "Limits":
        memory = plan.max_memory or int(0.9 * psutil.virtual_memory().available)
        return cls(plan.timeout, memory, workspace.scratch)


class Worker:
    def __init__(
        self,
        pid: int,
        connection: socket.socket,
        limits: Limits,
        owner: "Worker | subprocess.Popen[bytes]",
    ) -> None:
        self.label = "base"
        self.has_children = False
        self.threaded = True
        self.alone = False
        """No other worker is timed while it lives, so it need not be suspended."""
        self.forks: list[Worker] = []
        self._process = psutil.Process(pid)
        self._channel = Channel(connection)
        self._limits = limits
        self._owner = owner
        self._suspended = self._closed = False
        self._asked_at: float | None = None
        self._patience = limits.timeout
        self._checked_at = time.monotonic()
        connection.settimeout(_CHECK_EVERY_SECONDS)

    @classmethod
    def start(cls, python: str, hash_seed: int, workspace: Workspace, limits: Limits) -> "Worker":
        ours, theirs = socket.socketpair()
        windows = sys.platform == "win32"
        with theirs:
            process = subprocess.Popen(
                [python, "-c", _BOOT, _PACKAGE, str(workspace.scratch), str(theirs.fileno())],
                stdin=subprocess.PIPE if windows else subprocess.DEVNULL,
                stdout=2,
                env={"PYTHONHASHSEED": str(hash_seed), **workspace.variables},
                pass_fds=() if windows else (theirs.fileno(),),
                start_new_session=True,
            )
            if sys.platform == "win32" and process.stdin:
                process.stdin.write(theirs.share(process.pid))
                process.stdin.close()
        return cls(process.pid, ours, limits, process)

    def fork(self) -> "Worker":
        ours, theirs = socket.socketpair()
        with theirs:
            self.send("fork")
            with contextlib.suppress(OSError):  # `receive` says what became of it.
                socket.send_fds(self._channel.socket, [b"."], [theirs.fileno()])
        child = Worker(self.receive(), ours, self._limits, self)
        child.label = self.label
        self.forks.append(child)
        return child

    def ask(self, command: str, *arguments: Any) -> Any:
        """Suspends the worker afterwards, or its spinning threads would slow the other side."""
        self.send(command, *arguments)
        return self.collect()

    def collect(self) -> Any:
        """The second half of `ask`."""
        reply = self.receive()
        if self.alone:
            return reply
        self._set_suspended(True)
        if self.threaded:
            self._wait_until_suspended()
        return reply

    def send(self, command: str, *arguments: Any) -> None:
        self._set_suspended(False)
        self._asked_at = time.monotonic()
        # Starting Python and a framework is not the benchmark's time.
        self._patience = max(self._limits.timeout, _SECONDS_TO_START * (command == "preload"))
        with contextlib.suppress(OSError, EOFError):  # `receive` says what became of it.
            self._channel.send((command, arguments), self._check)

    def receive(self) -> Any:
        try:
            succeeded, reply = self._channel.receive(self._check)
        except (EOFError, ConnectionError):
            self._died()
        if time.monotonic() - self._checked_at > _CHECK_EVERY_SECONDS:
            self._check_memory()  # A leak can fill the machine with no call being slow.
        self._asked_at = None
        if not succeeded:
            absent, explanation = reply
            raise SideFailed(self.label, explanation, absent)
        return reply

    def memory_bytes(self) -> int:
        with contextlib.suppress(psutil.Error):
            return self._process.memory_info().rss
        return 0

    @property
    def closed(self) -> bool:
        return self._closed

    @property
    def idle(self) -> bool:
        return not self._closed and self._asked_at is None

    def close(self) -> None:
        self._end()

    def _end(self) -> int | None:
        """Ends the worker and all that it started, and returns its exit status."""
        if self._closed:
            return None
        self._closed = True
        for fork in list(self.forks):
            fork.close()
        busy = self._asked_at is not None
        descendants = []
        with contextlib.suppress(psutil.Error):
            if busy or self.has_children:
                descendants = self._process.children(recursive=True)
        if not busy:
            self._set_suspended(False)
            with contextlib.suppress(OSError):
                self._channel.socket.shutdown(socket.SHUT_WR)
                self._channel.socket.settimeout(_SECONDS_TO_LEAVE)
                self._channel.socket.recv(1)
        self._channel.socket.close()
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        for process in (self._process, *descendants):
            with contextlib.suppress(psutil.Error):
                process.kill()
        if isinstance(self._owner, subprocess.Popen):
            return self._owner.wait()
        return self._owner._reap(self)

    def _reap(self, fork: "Worker") -> int | None:
        self.forks.remove(fork)
        if self._asked_at is not None:
            return None  # Interrupted in mid-command, so its next reply is not to this one.
        with contextlib.suppress(SideFailed):
            self.send("reap", fork._process.pid)
            return int(self.receive())
        return None

    def _set_suspended(self, suspended: bool) -> None:
        if suspended == self._suspended:
            return
        self._suspended = suspended
        with contextlib.suppress(OSError, psutil.Error):
            if sys.platform == "win32":
                self._process.suspend() if suspended else self._process.resume()
            else:
                os.killpg(self._process.pid, signal.SIGSTOP if suspended else signal.SIGCONT)

    def _wait_until_suspended(self) -> None:
        """Its pool spins on until one of its threads gets a core and sees the signal."""
        for _ in range(_LOOKS_FOR_SUSPENSION):
            with contextlib.suppress(psutil.Error):
                if self._process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE):
                    return
            time.sleep(1e-5)

    def _check(self) -> None:
        # The socket stays open after a crash if a child of the benchmark holds it.
        with contextlib.suppress(psutil.Error):
            if self._process.status() == psutil.STATUS_ZOMBIE:
                raise EOFError
        self._check_memory()
        if time.monotonic() - (self._asked_at or 0) > self._patience:
            if sys.platform != "win32":
                with contextlib.suppress(psutil.Error):
                    self._process.send_signal(signal.SIGUSR2)  # Asks where it is.
                    time.sleep(_CHECK_EVERY_SECONDS)
            self._fail(
                f"timed out: no answer in {self._patience:g} s; if it is only slow, raise --timeout"
            )

    def _check_memory(self) -> None:
        self._checked_at = time.monotonic()
        if self.memory_bytes() > self._limits.memory_bytes:
            limit = units.format_bytes(self._limits.memory_bytes)
            self._fail(f"out of memory: it grew past {limit}, the limit that --max-memory sets")

    def _died(self) -> NoReturn:
        status = self._end()
        if status is None or status >= 0:
            self._fail("its process ended" + ("" if status is None else f" with status {status}"))
        name = (
            signal.Signals(-status).name if -status in set(signal.Signals) else f"signal {-status}"
        )
        cause = ", which is how the system ends one that is out of memory" * (name == "SIGKILL")
        self._fail(f"crashed: its process was killed by {name}{cause}")

    def _fail(self, summary: str) -> NoReturn:
        self._end()
        stack = []
        with contextlib.suppress(OSError):
            log = self._limits.scratch / f"{self._process.pid}.fault"
            stack = [
                line
                for line in log.read_text(encoding="ascii", errors="replace").splitlines()
                if line.startswith('  File "')
                and not is_ours(line.split('"')[1])
                and not line.startswith(('  File "<string>', '  File "<frozen'))
            ]
        lines = ["It was at (most recent call last):", *reversed(stack)] if stack else []
        raise SideFailed(self.label, "\n".join([summary, *lines]))
