"""Makes the jobs that compare `.onnx` models, with the same inputs for both sides."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import LaptimeError
from ..measure.job import Job, Recipe
from .place import Place
from .targets import Target, TargetOptions

if TYPE_CHECKING:
    from ..backends.onnx_signature import Signature
    from ..inputs.tensors import TensorSpec


def model_jobs(
    pairs: Sequence[tuple[Target, Target]], places: tuple[Place, Place], options: TargetOptions
) -> tuple[list[Job], list[str]]:
    """A job for each pair, and a note on the inputs of each."""
    # Late: only models need NumPy and onnx here.
    import numpy as np

    from ..backends.onnx_signature import read_signature, with_named_nodes
    from ..inputs import tensors

    for name, size in options.dims.items():
        if not isinstance(size, int) or size < 1:
            raise LaptimeError(
                f"dimension {name} must be a whole number of at least 1, not {size!r}"
            )
    files = [
        {
            side: (path, target.text)
            for side, (target, place) in enumerate(zip(pair, places, strict=True))
            if target.path and (path := place.locate(target.path)).exists()
        }
        for pair in pairs
    ]
    signatures = [{side: read_signature(*file) for side, file in both.items()} for both in files]
    specs = [spec for both in signatures for each in both.values() for spec in each.inputs]
    given = tensors.read_arrays(Path(options.inputs)) if options.inputs else {}
    dynamic = [size for spec in specs for size in spec.shape or () if isinstance(size, str)]
    tensors.check_names(list(options.dims), dynamic, "dynamic dimension")
    tensors.check_names(list(given), [spec.name for spec in specs], "model input")

    jobs, notes, numbers = [], [], itertools.count()
    for pair, paths, both in zip(pairs, files, signatures, strict=True):
        try:
            groups = _matching_inputs(list(both.values()))
            filled = tensors.fill(groups, options.dims, given)
            recipes: list[Recipe | None] = [None, None]
            for side, signature in both.items():
                feed = {
                    spec.name: tensors.convert(values, spec)
                    for group, (values, _) in zip(groups, filled, strict=True)
                    for spec in group
                    if any(spec is own for own in signature.inputs)
                }
                saved = options.scratch / f"inputs-{next(numbers)}.npz"
                np.savez(saved, *feed.values())
                model = paths[side][0]
                if options.profiled:
                    model = with_named_nodes(model, saved.with_suffix(".onnx"))
                source = {
                    "path": str(model),
                    "inputs_file": str(saved),
                    "inputs": list(feed),
                    "outputs": _compared_as(signature, next(iter(both.values()))),
                    "threads": options.threads,
                }
                recipes[side] = places[side].recipe(f"backends.{options.runtime}:Model", source)
        except LaptimeError as error:
            raise LaptimeError(
                f"{' and '.join(dict.fromkeys(t.text for t in pair))}: {error}"
            ) from None
        jobs.append(Job((recipes[0], recipes[1]), ["numpy", options.runtime]))
        described = [
            f"{group[0].name} {list(values.shape)} {description}"
            for group, (values, description) in zip(groups, filled, strict=True)
        ]
        more = f"; and {len(described) - 8} more" if len(described) > 8 else ""
        of = f" of {pair[1].text}" if len(pairs) > 1 else ""
        notes.append(f"Inputs{of}: {'; '.join(described[:8]) or 'none'}{more}.")
    return jobs, notes


def _matching_inputs(signatures: "Sequence[Signature]") -> "list[list[TensorSpec]]":
    """Inputs match by name; if as many are left over on each side, those match in order."""
    named: dict[str, list[TensorSpec]] = {}
    for signature in signatures:
        for spec in signature.inputs:
            named.setdefault(spec.name, []).append(spec)
    spare = [[spec for spec in s.inputs if len(named[spec.name]) == 1] for s in signatures]
    if len(spare) == 2 and len(spare[0]) == len(spare[1]):
        for base, new in zip(*spare, strict=True):
            named[base.name] += named.pop(new.name)
    return list(named.values())


def _compared_as(signature: "Signature", first: "Signature") -> list[tuple[str, str]]:
    """Each output, and the first model's name for it; they match as inputs do."""
    spare = iter([name for name in first.outputs if name not in signature.outputs])
    return [(n, n if n in first.outputs else next(spare, n)) for n in signature.outputs]
