"""`laptime compare`."""

from typing import TYPE_CHECKING, Any

import click
from click import option

from .. import units
from ..errors import LaptimeError
from ..results.plan import Plan
from .output import finish
from .progress import progress_line

if TYPE_CHECKING:
    from ..api.result import CompareResult

_EPILOG = """\b
Examples:
  laptime compare sorting.py:old sorting.py:new
  laptime compare --base-rev main benchmarks/
  laptime compare model.onnx model_int8.onnx --dim batch=1 --atol 0.1
  laptime compare --base-python old-venv/bin/python model.onnx

\b
Exit codes:
  0  nothing is slower
  1  something is slower, or outputs differ
  2  bad input, a benchmark failed, an interrupted run, or nothing to measure
  3  a case is inconclusive or missing, or none had a baseline
"""
_DEFAULT = Plan()
_THRESHOLD, _CONFIDENCE = map(units.format_share, (_DEFAULT.threshold, _DEFAULT.confidence))


@click.command(epilog=_EPILOG, no_args_is_help=True)
@click.argument("targets", nargs=-1, metavar="TARGET...")
@option("--base-rev", metavar="REV", help="Compare the working tree with a git revision.")
@option("--build", metavar="CMD", help="With --base-rev: build each side, in a copy.")
@option("--link", metavar="PATH", multiple=True, help="With --base-rev: data outside git.")
@option("--same-benchmarks", is_flag=True, help="With --base-rev: use today's on both sides.")
@option("--base-python", metavar="PY", help="The base side's interpreter or environment.")
@option("--new-python", metavar="PY", help="The new side's. Default: laptime's own.")
@option("--dim", metavar="NAME=SIZE", multiple=True, help="Set a model's dynamic dimension.")
@option("--inputs", metavar="FILE.npz", help="Real inputs for a model.")
@option("--threshold", metavar="PERCENT", help=f"The least change to catch. Default: {_THRESHOLD}.")
@option("--confidence", metavar="PERCENT", help=f"For the whole suite. Default: {_CONFIDENCE}.")
@option("--budget", metavar="TIME", help=f"For each case. Default: {_DEFAULT.budget:g}s.")
@option(
    "--timeout", metavar="TIME", help=f"For one call or set-up. Default: {_DEFAULT.timeout:g}s."
)
@option("--max-memory", metavar="SIZE", help="For one process. Default: 90% of what is free.")
@option("--threads", metavar="N", type=int, help="Default: each framework's own count.")
@option("--warmup", metavar="CALLS", type=int, help="The fewest warm-up calls in each process.")
@option("--rtol", metavar="X", type=float, help="Relative tolerance. Default: by dtype.")
@option("--atol", metavar="X", type=float, help="Absolute tolerance. Default: by dtype and scale.")
@option("--allow-missing", is_flag=True, help="Pass although a case is only on the base side.")
@option("--fork/--no-fork", default=True, help="Fork workers where that is safe, or never.")
@option("--json", "as_json", is_flag=True, help="Print one JSON document.")
@option("--output", "-o", metavar="FILE", multiple=True, help="Save as .json, .csv or .md.")
def compare(
    targets: tuple[str, ...],
    base_rev: str | None,
    base_python: str | None,
    new_python: str | None,
    dim: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Time two targets against each other, and give a verdict.

    A TARGET is file.py:function, package.module:function, a file or folder of bench_* functions,
    or an .onnx model. Give two, BASE and NEW; with --base-rev or --base-python, give any number,
    and each side runs its own version of them.
    """
    for_revision = {name: options.pop(name) for name in ("build", "link", "same_benchmarks")}
    if base_rev is None and any(for_revision.values()):
        raise LaptimeError("--build, --link and --same-benchmarks need --base-rev REV")
    if base_rev is None and base_python is None:
        if new_python is not None:
            raise LaptimeError("--new-python needs --base-python PY or --base-rev REV")
        if len(targets) != 2:
            raise LaptimeError(
                f"compare takes two targets, BASE and NEW, not {len(targets)}; "
                "or give the other side with --base-rev or --base-python"
            )

    def run() -> "CompareResult":
        from ..api import compare as api

        with progress_line() as on_progress:
            options.update(dims=_dimensions(dim), on_progress=on_progress)
            if base_rev is not None:
                options.update(for_revision, base_python=base_python, new_python=new_python)
                return api.compare_revision(base_rev, *targets, **options)
            if base_python is not None:
                options.update(new_python=new_python)
                return api.compare_environments(base_python, *targets, **options)
            return api.compare(targets[0], targets[1], **options)

    finish(run, as_json)


def _dimensions(given: tuple[str, ...]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for text in given:
        name, _, size = (part.strip() for part in text.rpartition("="))
        if not name or not size.isdecimal() or len(size) > 18:
            raise LaptimeError(f"--dim {text}: write it as NAME=SIZE, such as batch_size=8")
        if sizes.setdefault(name, int(size)) != int(size):
            raise LaptimeError(f"--dim {name} is given two sizes; run once for each")
    return sizes
