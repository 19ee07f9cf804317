"""JSON lines to and from the supervisor."""

from __future__ import annotations

# The json package would import re, which doubles the size of the template.
import _json
from os import read, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Decoding:
    strict = True
    object_hook = object_pairs_hook = parse_constant = None
    parse_float = float
    parse_int = int


_scan = _json.make_scanner(_Decoding)  # type: ignore[arg-type]
_encode = _json.make_encoder(
    None, str, _json.encode_basestring_ascii, None, ":", ",", False, False, False
)


def decode(text: str) -> Any:
    return _scan(text, 0)[0]


class Channel:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.pending: list[str] = []

    def receive_line(self) -> str:
        """The next message, or nothing if the supervisor has gone. It sends one at a time."""
        data = bytearray()
        while not data.endswith(b"\n") and (chunk := read(self.descriptor, 1 << 16)):
            data += chunk
        return data.decode()

    def receive(self) -> Any:
        return decode(self.receive_line() or "null")

    def queue(self, kind: str, body: object) -> None:
        """Adds a message to the next `send`, to spare the supervisor a wake-up."""
        self.pending += _encode({kind: body}, 0)
        self.pending.append("\n")

    def send(self, kind: str, body: object) -> None:
        self.queue(kind, body)
        data = "".join(self.pending).encode()
        self.pending.clear()
        while data:
            data = data[write(self.descriptor, data) :]
