"""Messages between laptime and a worker: plain data on a socket, never a pickle."""

from __future__ import annotations

import marshal
import socket
from collections.abc import Callable
from typing import Any

_MARSHAL_VERSION = 4  # Read by every Python that a worker may run under.
_LENGTH_BYTES = 8


class Channel:
    """`while_waiting` is called each time the socket's timeout passes."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection

    def send(self, message: Any, while_waiting: Callable[[], None] = lambda: None) -> None:
        data = marshal.dumps(message, _MARSHAL_VERSION)
        _move(self.socket.send, len(data).to_bytes(_LENGTH_BYTES, "little") + data, while_waiting)

    def receive(self, while_waiting: Callable[[], None] = lambda: None) -> Any:
        length = bytearray(_LENGTH_BYTES)
        _move(self.socket.recv_into, length, while_waiting)
        data = bytearray(int.from_bytes(length, "little"))
        _move(self.socket.recv_into, data, while_waiting)
        return marshal.loads(data)


def _move(
    transfer: Callable[[memoryview], int], data: bytes | bytearray, waiting: Callable[[], None]
) -> None:
    rest = memoryview(data)
    while rest:
        try:
            count = transfer(rest)
        except socket.timeout:  # Not yet TimeoutError in Python 3.9.
            waiting()
            continue
        if not count:
            raise EOFError
        rest = rest[count:]
