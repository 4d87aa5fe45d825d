"""The errors that laptime raises."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any


class LaptimeError(Exception):
    """A fault that the user can mend; the message says where, what, and the remedy."""

    result: Any = None
    """What was measured, if the fault came only afterwards."""


class NoSuchTarget(LaptimeError):
    """A side does not have the file, module or function that was asked for."""


class MissingExtra(LaptimeError):
    """An optional package is needed and absent."""

    def __init__(self, package: str, purpose: str, python: str) -> None:
        import shlex

        super().__init__(
            f"{purpose} needs {package}, which is not installed. "
            f"Install it with: {shlex.quote(python)} -m pip install {package}"
        )


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a run; `result` holds what had been measured, marked as partial."""

    def __init__(self, result: Any) -> None:
        super().__init__("interrupted; the `result` of this exception has what was measured")
        self.result = result


def suggest(wrong: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest of the known names, or else the first few of them."""
    import difflib

    names = sorted(known)
    if nearest := difflib.get_close_matches(wrong, names, n=1):
        return f"Did you mean {nearest[0]}?"
    if not names:
        return "There are none."
    return f"There are: {', '.join(names[:10])}{', ...' if len(names) > 10 else ''}."
