"""Puts a profile into words and tables."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .. import units
from ..results.profile import Node, NodeType, Profile, Rounds
from ..tables.table import Cell, Column, Row, Table

TABLES = ("order", "top", "name", "type", "macs", "host", "summary")
WIDTH = 100
_LONGEST_NAME = 44
_LONGEST_TYPE = 24
# Past this, the table of every node in run order is shown only when it is asked for.
_MOST_NODES_UNASKED = 40

_SHARES = (Column("share", "%", "percent"), Column("cumulative", "cum %", "percent"))
_ROUND_COLUMNS = (
    Column("what", "a run"),
    Column("count", "rounds", "count"),
    *(
        Column(f"{n}_us", n.replace("deviation", "std"), "us")
        for n in "first latest min max mean deviation p50 p90 p99".split()
    ),
)


class Latency(NamedTuple):
    latency_us: float | None
    """A run's median time without the profiler."""
    overhead: float | None
    """The share that the profiler added to it."""
    unattributed_us: float | None
    """Of a profiled run's mean time, what no node has. Negative if nodes ran side by side."""


def latency(profile: Profile) -> Latency:
    plain, profiled = (
        r and (r.p50_us or r.mean_us) for r in (profile.unprofiled, profile.profiled)
    )
    rest = None
    if profile.profiled and profile.rounds and (profile.clock == "host" or profile.unprofiled):
        rest = profile.profiled.mean_us - profile.total_us / profile.rounds
    return Latency(plain or None, profiled / plain - 1 if plain and profiled else None, rest)


def by_time(nodes: Sequence[Node]) -> list[Node]:
    return sorted(nodes, key=lambda node: (-node.total_us, node.name))


def headline(profile: Profile, straggler: Profile | None) -> str:
    lead, plain, rounds = profile.types[0], latency(profile).latency_us, profile.rounds
    if plain:
        time = f"{units.format_time(plain)} a run"
    else:
        each = " a run" * bool(rounds)
        time = (
            f"{units.format_time(profile.total_us / (rounds or 1))} of {profile.clock} time{each}"
        )
    share = f"{shortened(lead.type)} takes {lead.total_us / (profile.total_us or 1):.0%}"
    if straggler:
        who = straggler.name if straggler.rank is None else f"rank {straggler.rank}"
        share += f"; {who} is the straggler"
    return f"{profile.name}: {time}; {share}"


def report(
    title: str, profile: Profile, parts: Sequence[Profile], top: int, asked: Sequence[str] | None
) -> Iterator[Table]:
    """`parts` are the profiles that were merged into this one."""
    nodes, ordered = profile.nodes, any(node.start_us is not None for node in profile.nodes)
    brief = ["order"] * (ordered and top < len(nodes) <= _MOST_NODES_UNASKED)
    typed = any(node.type != node.name for node in nodes)
    names = asked or [*brief, "top", *["type"] * typed, "macs", "host", "summary"]
    yield Table(title, (), (), width=WIDTH)
    if len(parts) > 1:
        yield _parts_table(parts)
    heavy = sorted((node for node in nodes if node.macs), key=lambda node: (-node.macs, node.name))
    for name in names:
        if name == "order":
            yield node_table("By run order" if ordered else "In the file's order", profile, nodes)
        elif name == "top":
            yield node_table(
                f"The top {min(top, len(nodes))} by time", profile, by_time(nodes), top
            )
        elif name == "name":
            yield node_table("By name", profile, sorted(nodes, key=lambda node: node.name))
        elif name == "type":
            yield _type_table(profile, None if asked else max(top, _MOST_NODES_UNASKED))
        elif name == "macs" and heavy:
            yield _macs_table(profile, heavy[:top])
        elif name == "host" and profile.host_nodes:
            host = by_time(profile.host_nodes)
            total = sum(node.total_us for node in host)
            apart = Profile(
                name="",
                format="",
                clock="host",
                total_us=total,
                nodes=(),
                types=(),
                rounds=profile.rounds,
            )
            yield node_table("On the host, apart from the device's time", apart, host, top)
        elif name == "summary":
            yield _summary(profile, hint=not asked and not brief and len(nodes) > top)


def node_table(
    title: str, profile: Profile, nodes: Sequence[Node], top: int | None = None
) -> Table:
    """An average is for one run; where runs are not marked, it is for one call."""
    rounds, shown = profile.rounds, nodes[:top]
    columns = (
        Column("shown", "name", audience="people"),
        Column("name", "name", audience="programs"),
        Column("shown_type", "type", audience="people"),
        Column("type", "type", audience="programs"),
        Column("calls", "calls", "count", "programs" if rounds else "all"),
        Column("total_us", "total", "us", "programs" if rounds else "all"),
        Column("average_us", "average", "us"),
        *_SHARES,
        Column("start_us", "start", "us"),
        Column("first_us", "first", "us"),
        Column("gmacs", "GMAC/s", "ratio"),
        Column("macs", "MACs", "count", "programs"),
        Column("stride", "stride"),
        Column("padding", "padding"),
        Column("filter_shape", "filter"),
        Column("output_shapes", "output"),
        Column("dilation", "dilation"),
    )
    rows = [
        {
            **{c.key: getattr(node, c.key) for c in columns if getattr(node, c.key, "") != ""},
            "shown": shortened(node.name),
            "shown_type": shortened(node.type, _LONGEST_TYPE)
            if not node.name.endswith(node.type)
            else None,
            "average_us": node.total_us / (rounds or node.calls or 1),
            "gmacs": _rate(node),
        }
        for node in shown
    ]
    return Table(title, columns, _with_shares(rows, profile, nodes, "shown"), width=WIDTH)


def shortened(name: str, longest: int = _LONGEST_NAME) -> str:
    """A kernel's signature loses its arguments; a path keeps its end, which tells most."""
    if len(name) <= longest:
        return name
    name = name[:2000].replace("(anonymous namespace)::", "")
    if re.match(r"[\w: ]+[<(]", name):
        bare = re.sub(r"^(void |std::enable_if<[^>]*>::type )", "", name)
        head = re.sub(r"\b(\w+::)+", "", bare)
        head = head if "<" in head.partition("(")[0] else head.partition("(")[0]
        return head if len(head) <= longest else f"{head[: longest - 1]}…"
    return (
        name
        if len(name) <= longest
        else f"{name[: longest // 2 - 2]}…{name[-(longest - longest // 2 + 1) :]}"
    )


def _with_shares(
    rows: list[dict[str, Cell]], profile: Profile, items: Sequence[Node | NodeType], label: str
) -> tuple[Row, ...]:
    """Adds rows for what is not listed and for what no node has, so that the table adds up."""
    rounds, totals = profile.rounds, [item.total_us for item in items[: len(rows)]]
    extra: dict[str, float] = {}
    if rest := items[len(rows) :]:
        extra[f"({len(rest)} more)"] = sum(item.total_us for item in rest)
    if (unattributed := latency(profile).unattributed_us) is not None:
        extra["(unattributed)" if unattributed >= 0 else "(overlap)"] = unattributed * (rounds or 1)
    listed = len(rows)
    for name, total in extra.items():
        rows.append(
            {label: name, "total_us": total, "average_us": total / rounds if rounds else None}
        )
        totals.append(total)
    whole = sum(total for total in totals if total > 0) or 1
    return tuple(
        Row(
            {**cells, "share": 100 * total / whole, "cumulative": 100 * so_far / whole},
            summary=index >= listed,
        )
        for index, (cells, total, so_far) in enumerate(
            zip(rows, totals, itertools.accumulate(totals), strict=True)
        )
    )


def _type_table(profile: Profile, top: int | None) -> Table:
    rounds = profile.rounds or 1
    columns = (
        Column("type", "type"),
        Column("count", "count", "count"),
        Column(
            "average_us" if profile.rounds else "total_us",
            "average" if profile.rounds else "total",
            "us",
        ),
        *_SHARES,
        Column("macs", "MACs", "count"),
        Column("gmacs", "GMAC/s", "ratio"),
        Column("calls", "times called", "count"),
    )
    rows: list[dict[str, Cell]] = [
        {
            "type": shortened(kind.type),
            "count": kind.count,
            "average_us": kind.total_us / rounds,
            "total_us": kind.total_us,
            "macs": kind.macs / rounds or None,
            "gmacs": _rate(kind),
            "calls": kind.calls / rounds,
        }
        for kind in profile.types[:top]
    ]
    return Table(
        "By operator type", columns, _with_shares(rows, profile, profile.types, "type"), width=WIDTH
    )


def _macs_table(profile: Profile, nodes: Sequence[Node]) -> Table:
    rounds, total = profile.rounds or 1, sum(kind.macs for kind in profile.types)
    columns = (
        Column("name", "name"),
        Column("macs", "MACs", "count"),
        _SHARES[0],
        Column("time_us", "average" if profile.rounds else "total", "us"),
        Column("gmacs", "GMAC/s", "ratio"),
    )
    whole = Node(
        name="(the whole profile)", type="", calls=0, total_us=profile.total_us, macs=total
    )
    rows = [
        Row(
            {
                "name": shortened(node.name),
                "macs": node.macs / rounds,
                "share": 100 * node.macs / (total or 1),
                "time_us": node.total_us / rounds,
                "gmacs": _rate(node),
            }
        )
        for node in (*nodes, whole)
    ]
    return Table("By MACs", columns, tuple(rows), width=WIDTH)


def _parts_table(parts: Sequence[Profile]) -> Table:
    times = ("total", "busy", "idle", "compute", "communication")
    columns = (
        Column("name", "profile"),
        Column("rank", "rank", "count"),
        *(Column(f"{n}_us", n, "us") for n in times),
    )
    rows = [
        Row(
            {
                **{c.key: getattr(each.activity, c.key, None) for c in columns},
                "name": shortened(each.name),
                "rank": each.rank,
                "total_us": each.total_us,
            }
        )
        for each in parts
    ]
    return Table("By profile", columns, tuple(rows), width=WIDTH)


def _summary(profile: Profile, hint: bool) -> Table:
    kinds: dict[str, Rounds | None] = {
        "unprofiled": profile.unprofiled,
        "profiled": profile.profiled,
        "operators": profile.operators,
    }
    rows = [
        Row({"what": what, **{c.key: getattr(rounds, c.key) for c in _ROUND_COLUMNS[1:]}})
        for what, rounds in kinds.items()
        if rounds
    ]
    calls, count = (
        sum(kind.calls for kind in profile.types),
        sum(kind.count for kind in profile.types),
    )
    total, noun = units.format_time(profile.total_us), f"operator{'s' * (count != 1)}"
    notes = [f"{count:,} {noun}; calls: {calls:,}; their time: {total}; read as {profile.format}."]
    if (overhead := latency(profile).overhead) is not None:
        notes.append(f"Profiler overhead: {overhead:+.1%} on a run's median.")
        if overhead < -0.1:
            notes.append("The machine, or how memory was reused, changed between the two phases.")
    if active := profile.activity:
        span = active.busy_us + active.idle_us or 1
        parts = {
            "busy": active.busy_us,
            "idle": active.idle_us,
            "communication": active.communication_us,
        }
        listed = ", ".join(
            f"{n} {units.format_time(us)} ({us / span:.0%})" for n, us in parts.items()
        )
        who = "The device" if active.devices == 1 else f"The mean of {active.devices} devices"
        notes.append(f"{who}: {listed}.")
    notes += [*profile.notes, *["--table order or --table name lists every node."] * hint]
    return Table("Summary", _ROUND_COLUMNS, tuple(rows), tuple(notes), WIDTH)


def _rate(item: Node | NodeType) -> float | None:
    return item.macs / item.total_us / 1000 if item.macs and item.total_us else None
