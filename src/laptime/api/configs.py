"""Makes the jobs that compare two operator configs, or one config in two places."""

from ..errors import LaptimeError
from ..measure.job import Job, Recipe
from ..ops.configs.read import read_file
from ..ops.resolve import Task
from .op_backends import check_devices, choose_backends
from .op_tasks import Overrides, check_room, tasks_of
from .place import Place
from .targets import Target, TargetOptions


def config_jobs(
    targets: tuple[Target, Target], places: tuple[Place, Place], options: TargetOptions
) -> list[tuple[str, Job]]:
    """A job for each backend, and each thread count and device that the cases ask for."""
    overrides = Overrides(device=options.device, threads=options.threads)
    paths = [t.path and place.locate(t.path) for t, place in zip(targets, places, strict=True)]
    sides = [tasks_of(read_file(p), overrides) if p and p.exists() else [] for p in paths]
    every = [*sides[0], *sides[1]]
    check_devices(every)
    for task in every:
        if refusal := check_room(task, 2, None):
            raise LaptimeError(f"{task.spec.where}: {refusal}")
    named = _matched(sides[0], sides[1], by_place=targets[0].path != targets[1].path)
    base, new = named
    unlike = tuple(n for n in base if n in new and _meaning(base[n]) != _meaning(new[n]))
    # A process keeps one thread count and one device.
    groups: dict[tuple[object, ...], list[str]] = {}
    for name in {**base, **new}:
        pair = [side.get(name) or base.get(name) or new[name] for side in named]
        groups.setdefault(tuple((t.spec.threads, t.spec.device) for t in pair), []).append(name)
    jobs = []
    here = places[0].python == places[1].python
    for backend in choose_backends(options.backend, every, options.scratch, here):
        for names in groups.values():
            recipes: list[Recipe | None] = [None, None]
            for side, (place, tasks) in enumerate(zip(places, named, strict=True)):
                if own := {
                    n: tasks[n] for n in names if n in tasks and not backend.lacks(tasks[n])
                }:
                    spec = next(iter(own.values())).spec
                    setting = {"threads": spec.threads, "device": spec.device or "cpu"}
                    recipes[side] = backend.recipe(place, own, unlike_cases=unlike, **setting)
            if any(recipes):
                jobs.append(
                    (
                        backend.label,
                        Job((recipes[0], recipes[1]), ["numpy", *backend.known.imports]),
                    )
                )
    return jobs


def _meaning(task: Task) -> object:
    problem = task.problem
    return (
        problem.reference or (problem.operator, problem.attrs),
        [x[1:] for x in problem.inputs],
        problem.gradients,
    )


def _matched(base: list[Task], new: list[Task], by_place: bool) -> list[dict[str, Task]]:
    """Cases match by name. In two different files, those left over match in order, if as many."""
    spare = [
        [task for task in own if task.name not in {other.name for other in others}]
        for own, others in ((base, new), (new, base))
    ]
    names: list[dict[str, str]] = [{}, {}]
    if by_place and len(spare[0]) == len(spare[1]):
        for old, now in zip(*spare, strict=True):
            names[0][old.name] = names[1][now.name] = f"{old.name} vs {now.name}"
    return [
        {joint.get(task.name, task.name): task for task in tasks}
        for joint, tasks in zip(names, (base, new), strict=True)
    ]
