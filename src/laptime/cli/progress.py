"""One line on a terminal, redrawn between replicates, so that it never runs during a timing."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..tables.table import format_ratio, printable

if TYPE_CHECKING:
    from ..api.recorder import OnProgress, Progress

_CLEAR_LINE = "\r\x1b[K"


@contextmanager
def progress_line() -> "Iterator[OnProgress | None]":
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield None
        return
    try:
        yield _draw
    finally:
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)


def _draw(progress: "Progress") -> None:
    from rich.cells import set_cell_size

    so_far = f", ratio so far {format_ratio(progress.ratio)}" if progress.ratio else ""
    name = " ".join(printable(progress.case).split())
    replicate = f"{progress.replicate_name} {progress.replicates + 1}"
    where = f"case {progress.finished + 1} of {progress.total}, {replicate}"
    line = f"{where}{so_far}: {name}"
    width = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
    print(_CLEAR_LINE + set_cell_size(line, width).rstrip(), end="\r", file=sys.stderr, flush=True)
