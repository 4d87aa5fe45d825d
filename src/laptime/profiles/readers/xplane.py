"""The `.xplane.pb` files of TensorFlow and JAX, read without either."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ..capture import Capture, Fault, cut_off
from .json_events import NO_ARGS, Event
from .trace import interpret

_WANTED_STATS = ("hlo_op",)


def read(data: bytes, detailed: bool) -> Capture:
    try:
        return interpret(_blocks(memoryview(data)), detailed)
    except IndexError:
        raise cut_off("a record in it does not end") from None
    except (TypeError, KeyError):
        raise Fault("it is not a whole XPlane file; capture it again") from None


def _blocks(space: memoryview) -> Iterator[list[Event]]:
    for pid, (number, plane) in enumerate(_fields(space)):
        if number == 3 and b"dropped" in bytes(plane).lower():
            raise Fault("its profiler dropped events; profile fewer runs")
        if number == 1:
            yield from _plane(pid, list(_fields(plane)))


def _plane(pid: int, fields: list[tuple[int, Any]]) -> Iterator[list[Event]]:
    """Fields 2 to 5 are its name, lines, kinds of event and kinds of statistic."""
    names, statistics = (
        {entry.get(1, 0): _text(dict(_fields(entry[2])).get(2)) for entry in entries}
        for wanted in (4, 5)
        for entries in [[dict(_fields(value)) for number, value in fields if number == wanted]]
    )
    yield [_naming("process_name", _text(dict(fields).get(2)), pid, 0)]
    for tid, (number, value) in enumerate(fields):
        if number != 3:
            continue
        line, seen = list(_fields(value)), set()
        own = dict(line)
        events, origin = [_naming("thread_name", _text(own.get(2)), pid, tid)], own.get(3, 0) / 1e3
        for encoded in (item for field, item in line if field == 4):
            parts = list(_fields(encoded))
            event, args = dict(parts), NO_ARGS
            if (kind := event.get(1, 0)) not in seen:  # Only the first of a kind is asked for them.
                seen.add(kind)
                stats = (dict(_fields(item)) for field, item in parts if field == 4)
                found = {
                    statistics.get(s.get(1)): _text(s.get(5)) or statistics.get(s.get(7))
                    for s in stats
                }
                args = _encoded({name: found[name] for name in _WANTED_STATS if name in found})
            start, duration = origin + event.get(2, 0) / 1e6, event.get(3, 0) / 1e6
            events.append(Event("X", "", names[kind], pid, tid, start, duration, args))
        yield events


def _naming(what: str, name: str, pid: int, tid: int) -> Event:
    return Event("M", "", what, pid, tid, args=_encoded({"name": name}))


def _encoded(args: dict[str, Any]) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(args))


def _text(value: Any) -> str:
    return str(value or b"", "utf-8", "replace")


def _fields(message: memoryview) -> Iterator[tuple[int, Any]]:
    """Protobuf's wire format: each field's number, with its integer or its bytes."""
    at, end = 0, len(message)
    while at < end:
        tag, at = _varint(message, at)
        wire = tag & 7
        if wire == 0:
            value, at = _varint(message, at)
            yield tag >> 3, value
            continue
        size, at = _varint(message, at) if wire == 2 else ({1: 8, 5: 4}[wire], at)
        if at + size > end:
            raise IndexError
        yield tag >> 3, message[at : at + size]
        at += size


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte, at = message[at], at + 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value, at
    raise KeyError
