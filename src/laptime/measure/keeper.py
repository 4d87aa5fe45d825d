"""Clears up after a run. If laptime was killed, a waiting process runs this file alone to do so."""

import contextlib
import os
import shutil
import signal
import sys

import psutil

MARK = "LAPTIME_SCRATCH"


def sweep(scratch: str) -> None:
    """Kills every process that carries the run's mark in its environment, and deletes its files."""
    # More than once, since a process may start another while the list is being read.
    for _ in range(10):
        marked = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if process.pid != os.getpid() and process.environ().get(MARK) == scratch:
                    marked.append(process)
        for process in marked:
            with contextlib.suppress(psutil.Error, OSError):
                if sys.platform != "win32" and os.getpgid(process.pid) == process.pid:
                    os.killpg(process.pid, signal.SIGKILL)  # Children with a cleared environment.
                process.kill()
        if not marked:
            break
    shutil.rmtree(scratch, ignore_errors=True)
