"""Clears up after a run, even one whose laptime was killed.

This file also runs as a script, which waits for its standard input to close.
"""

import contextlib
import os
import shutil
import signal
import sys

MARK = "LAPTIME_SCRATCH"


def sweep(scratch: str) -> None:
    """Kills every process that carries the run's mark in its environment, and deletes its files."""
    import psutil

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


if __name__ == "__main__":
    sys.stdin.buffer.read()
    sweep(sys.argv[1])
