"""The `laptime` command."""

import signal
import sys
from typing import Annotated

import typer

from .. import __version__
from ..errors import LaptimeError
from ..tables.table import printable
from . import compare

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command(epilog=compare.EXAMPLES, no_args_is_help=True)(compare.compare)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"laptime {__version__}")
        raise typer.Exit


@app.callback()
def _laptime(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """A performance lab for machine-learning code."""


def main() -> None:
    # A CI runner cancels a job with this signal; what was measured is kept, as after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="laptime")
    except LaptimeError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
