"""Matches the nodes of two profiles, and says which of them add time."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from statistics import median
from typing import NamedTuple

from ..results.profile import Blame, Node
from ..stats.interval import median_interval

# How TensorRT and OpenVINO name a fused layer, and what quantizers add to a name.
_FUSED = re.compile(r" \+ | \|\| |(?<=\S),(?=\S)")
_DECORATION = re.compile(r"^PWN\(|\)$|(_quant(ized)?|_n(chwc|hwc)|_token_\d+)+$")


class Group(NamedTuple):
    base: list[Node]
    new: list[Node]


def match(base: Sequence[Node], new: Sequence[Node]) -> list[Group]:
    """Every node is in one group. The surest evidence goes first, so it cannot be overruled."""
    groups, left = list[Group](), Group(list(base), list(new))
    for keys in (lambda node: [node.sources or node.name], _parts):
        linked = _linked(left, keys)
        groups += [group for group in linked if group.base and group.new]
        left = Group(
            *([n for g in linked if not (g.base and g.new) for n in g[side]] for side in (0, 1))
        )
    return groups + _renamed(left)


def rank(
    groups: Sequence[Group],
    replicates: Sequence[Sequence[tuple[float, float, float]]],
    error_rate: float,
) -> list[Blame]:
    """A replicate has, for each group, its base time, its new time and their difference."""
    rows = []
    for group, found in zip(groups, zip(*replicates, strict=True), strict=True):
        base, new, changes = zip(*found, strict=True)
        interval = median_interval(changes, error_rate)
        rows.append(
            Blame(
                base=_names(group.base),
                new=_names(group.new),
                delta_us=interval.estimate,
                low_us=interval.low if interval.bounded else None,
                high_us=interval.high if interval.bounded else None,
                base_us=median(base),
                new_us=median(new),
                types=_types(group),
            )
        )
    return sorted(rows, key=lambda row: (-row.delta_us, row.new, row.base))


def _linked(nodes: Group, keys: Callable[[Node], Iterable[Hashable]]) -> list[Group]:
    """Nodes join if they share a key with a node of the other side."""
    members = [(side, node, set(keys(node))) for side in (0, 1) for node in nodes[side]]
    base, new = (set[Hashable]().union(*(k for s, _, k in members if s == side)) for side in (0, 1))
    leaders, holders = list(range(len(members))), dict[Hashable, int]()

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    for index, (_, _, own) in enumerate(members):
        for key in own:
            if key in base and key in new:
                leaders[leader(index)] = leader(holders.setdefault(key, index))
    groups: dict[int, Group] = {}
    for index, (side, node, _) in enumerate(members):
        groups.setdefault(leader(index), Group([], []))[side].append(node)
    return list(groups.values())


def _parts(node: Node) -> list[Hashable]:
    if node.sources:
        return [*node.sources, *(("tensor", name) for name in node.tensors)]
    if "<" in node.name or node.name.startswith("Reformatting"):
        return [node.name]  # A kernel's signature, or a copy that only mentions a layer.
    return [_DECORATION.sub("", part) for part in _FUSED.split(node.name)]


def _renamed(left: Group) -> list[Group]:
    """Of what remains, nodes of one type match in order, if each side has as many."""
    alike: dict[str, Group] = {}
    for side in (0, 1):
        for node in left[side]:
            alike.setdefault(node.type, Group([], []))[side].append(node)
    groups = []
    for base, new in alike.values():
        if len(base) == len(new):
            groups += [Group([old], [now]) for old, now in zip(base, new, strict=True)]
        else:
            groups += [*(Group([node], []) for node in base), *(Group([], [node]) for node in new)]
    return groups


def _names(nodes: Sequence[Node]) -> tuple[str, ...]:
    """The costliest node's own name comes first."""
    ordered = sorted(nodes, key=lambda node: -node.total_us)
    own = [node.name for node in ordered if not node.sources or node.name in node.sources]
    return tuple(dict.fromkeys([*own, *(name for node in ordered for name in node.sources)]))


def _types(group: Group) -> str:
    base, new = (
        "+".join(dict.fromkeys(n.type for n in side if n.type != n.name)) for side in group
    )
    if group.base and group.new:
        return base if base == new else f"{base} → {new}"
    return f"{base or new} only in {'base' if group.base else 'new'}".lstrip()
