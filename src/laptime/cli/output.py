"""Shows a result and gives the exit code."""

import contextlib
import json
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from ..errors import Interrupted, LaptimeError
from ..tables.table import printable

if TYPE_CHECKING:
    from ..api.result import CompareResult


def finish(run: "Callable[[], CompareResult]", as_json: bool) -> NoReturn:
    try:
        result = run()
    except Interrupted as interruption:
        result = interruption.result
    except KeyboardInterrupt:
        raise LaptimeError("interrupted before anything was measured") from None
    except LaptimeError as error:
        if error.result:
            _show(error.result, as_json)
        raise
    _show(result, as_json)
    sys.exit(result.exit_code)


def _show(result: "CompareResult", as_json: bool) -> None:
    try:
        if as_json:
            _warn(result)
            print(json.dumps(result.to_dict(), indent=2))
        elif sys.stdout.isatty():
            from rich.console import Console

            from ..tables import terminal

            terminal.show(result.table(), Console())
        else:
            print(result)
        sys.stdout.flush()
    except OSError as error:
        # Or Python would try to flush it again at exit, and change the exit code.
        with contextlib.suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise LaptimeError(f"cannot print the result: {error.strerror}") from None


def _warn(result: "CompareResult") -> None:
    """With --json nobody reads the table, so failures and warnings go to standard error."""
    for comparison in result.comparisons:
        for note in filter(None, (comparison.reason, *comparison.warnings)):
            print(printable(f"{comparison.name}: {note}"), file=sys.stderr)
