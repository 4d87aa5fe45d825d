"""Says why a benchmark raised, in the user's own frames."""

from __future__ import annotations

import traceback

from ...errors import LaptimeError
from .imports import is_ours

_LONGEST = 20_000


def explain(error: BaseException) -> str:
    """One line that names the error, then its traceback."""
    if isinstance(error, LaptimeError):
        return str(error)
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame
        for frame in report.stack
        if not is_ours(frame.filename) and not frame.filename.startswith("<frozen importlib")
    ]
    lines = [line for line in report.format_exception_only() if not line.startswith(" ")]
    summary = lines[0].strip().partition("\n")[0][:300]
    if isinstance(error, MemoryError):
        summary = f"out of memory ({summary})"
    text = "".join(report.format()).rstrip()
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]}\n...\n{text[-_LONGEST // 2 :]}"
    return f"{summary}\n{text}".encode(errors="backslashreplace").decode()
