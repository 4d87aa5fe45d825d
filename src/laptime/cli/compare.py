"""`laptime compare`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from .. import units
from ..errors import LaptimeError
from ..results.plan import Plan
from .output import finish
from .progress import progress_line

if TYPE_CHECKING:
    from ..api.compare import Options
    from ..api.result import CompareResult

EXAMPLES = """\b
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


def _value(metavar: str, text: str, *names: str, default: str | None = None) -> Any:
    return Option(*names, metavar=metavar, help=f"{text} Default: {default}." if default else text)


def compare(
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="TARGET...",
            help="file.py:function, package.module:function, a file or folder of bench_* "
            "functions, or an .onnx model. Two of them, unless --base-rev or --base-python "
            "gives the other side.",
        ),
    ] = None,
    base_rev: Annotated[str | None, _value("REV", "Compare the working tree with REV.")] = None,
    build: Annotated[str | None, _value("CMD", "With --base-rev: build each side.")] = None,
    link: Annotated[
        list[str] | None, _value("PATH", "With --base-rev: data that git does not track.")
    ] = None,
    same_benchmarks: Annotated[
        bool,
        Option("--same-benchmarks", help="With --base-rev: use today's benchmarks on both sides."),
    ] = False,
    base_python: Annotated[str | None, _value("PY", "The base side's interpreter.")] = None,
    new_python: Annotated[
        str | None, _value("PY", "The new side's interpreter.", default="laptime's own")
    ] = None,
    dim: Annotated[list[str] | None, _value("NAME=SIZE", "A model's dynamic dimension.")] = None,
    inputs: Annotated[str | None, _value("FILE.npz", "Real inputs for a model.")] = None,
    threshold: Annotated[
        str | None,
        _value(
            "PERCENT",
            "The smallest change that must be caught.",
            default=units.format_share(_DEFAULT.threshold),
        ),
    ] = None,
    confidence: Annotated[
        str | None,
        _value("PERCENT", "For the whole suite.", default=units.format_share(_DEFAULT.confidence)),
    ] = None,
    budget: Annotated[
        str | None, _value("TIME", "Time for each case.", default=f"{_DEFAULT.budget:g}s")
    ] = None,
    timeout: Annotated[
        str | None,
        _value("TIME", "Fail a case whose call or set-up hangs.", default=f"{_DEFAULT.timeout:g}s"),
    ] = None,
    max_memory: Annotated[
        str | None, _value("SIZE", "Fail a case that holds more.", default="90% of what is free")
    ] = None,
    threads: Annotated[
        int | None, _value("N", "Threads on each side.", default="each framework's own")
    ] = None,
    warmup: Annotated[int | None, _value("CALLS", "The fewest warm-up calls.")] = None,
    rtol: Annotated[
        float | None, _value("X", "Relative tolerance for outputs.", default="by dtype")
    ] = None,
    atol: Annotated[
        float | None, _value("X", "Absolute tolerance for outputs.", default="by dtype and scale")
    ] = None,
    allow_missing: Annotated[
        bool, Option("--allow-missing", help="Pass although a case is only on the base side.")
    ] = False,
    no_fork: Annotated[
        bool, Option("--no-fork", help="Start a new interpreter for every worker.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON document.")] = False,
    output: Annotated[
        list[str] | None, _value("FILE", "Save as .json, .csv or .md.", "--output", "-o")
    ] = None,
) -> None:
    """Time two targets against each other, and give a verdict."""
    given = targets or []
    if base_rev is None and (build or link or same_benchmarks):
        raise LaptimeError("--build, --link and --same-benchmarks need --base-rev REV")
    if base_rev is None and base_python is None:
        if new_python is not None:
            raise LaptimeError("--new-python needs --base-python PY or --base-rev REV")
        if len(given) != 2:
            raise LaptimeError(
                f"compare takes two targets, BASE and NEW, not {len(given)}; "
                "or give the other side with --base-rev or --base-python"
            )

    def run() -> "CompareResult":
        from ..api import compare as api

        with progress_line() as on_progress:
            options: Options = {
                "threshold": threshold,
                "confidence": confidence,
                "budget": budget,
                "timeout": timeout,
                "max_memory": max_memory,
                "threads": threads,
                "warmup": warmup,
                "rtol": rtol,
                "atol": atol,
                "allow_missing": allow_missing,
                "fork": not no_fork,
                "dims": _dimensions(dim or []),
                "inputs": inputs,
                "output": output,
                "on_progress": on_progress,
            }
            if base_rev is not None:
                return api.compare_revision(
                    base_rev,
                    *given,
                    build=build,
                    link=link or (),
                    same_benchmarks=same_benchmarks,
                    base_python=base_python,
                    new_python=new_python,
                    **options,
                )
            if base_python is not None:
                return api.compare_environments(
                    base_python, *given, new_python=new_python, **options
                )
            return api.compare(given[0], given[1], **options)

    finish(run, as_json)


def _dimensions(given: list[str]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for text in given:
        name, _, size = (part.strip() for part in text.rpartition("="))
        if not name or not size.isdecimal() or len(size) > 18:
            raise LaptimeError(f"--dim {text}: write it as NAME=SIZE, such as batch_size=8")
        if sizes.setdefault(name, int(size)) != int(size):
            raise LaptimeError(f"--dim {name} is given two sizes; run once for each")
    return sizes
