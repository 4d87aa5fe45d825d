"""Writes a profile's hottest operators as a config for `laptime op`."""

import json
from collections.abc import Sequence
from pathlib import Path

from .. import units
from ..errors import LaptimeError
from ..inputs.problem import format_shape
from ..ops.configs.line import read_line
from ..ops.resolve import resolve
from ..results.file import write_whole


def write_ops(path: Path, replays: Sequence[tuple[float, str, str]], top: int) -> str:
    """Nodes that make the same call are one case. Returns a note on what was written."""
    alike: dict[str, list[tuple[float, str]]] = {}
    for total, name, line in replays:
        alike.setdefault(line, []).append((total, name))
    cases = []
    for line, nodes in sorted(alike.items(), key=lambda item: -sum(total for total, _ in item[1])):
        try:
            spec = resolve(read_line(line.split())).spec
        except LaptimeError:
            continue  # The framework's operator takes what the catalogue's does not.
        shapes = [format_shape(given.shape or ()) for given in spec.inputs]
        attrs = ", ".join(f"{key} = {json.dumps(value)}" for key, value in spec.attrs.items())
        time = units.format_time(sum(total for total, _ in nodes))
        more = f" and {len(nodes) - 1} more" * (len(nodes) > 1)
        cases.append(
            f"# {time} in all: {json.dumps(max(nodes)[1])}{more}\n[[case]]\n"
            f'op = "{spec.op}"\ninputs = {json.dumps(shapes)}\ndtype = "{spec.dtype}"\n'
            + f"attrs = {{ {attrs} }}\n"
            * bool(attrs)
        )
        if len(cases) == top:
            break
    if not cases:
        raise LaptimeError(
            f"{path} was not written: the profile has no operator with known shapes; profile the "
            "model itself, or capture with torch's record_shapes=True"
        )
    write_whole(path, "\n".join(cases))
    return (
        f"Wrote {len(cases)} case{'s' * (len(cases) > 1)} to {path}; time them with `laptime op`."
    )
