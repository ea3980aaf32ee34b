"""TCP conversations that keep their own sequence numbers."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from traffic.links import ethernet
from traffic.packets import CLIENT, SERVER, Flag, tcp

T = TypeVar("T")

SEGMENT_BYTES = 1460


def split(data: bytes, size: int | Sequence[int]) -> list[bytes]:
    """Pieces of `size` bytes. A list gives each size in turn, and what remains is the last piece."""
    if isinstance(size, int):
        return [data[at : at + size] for at in range(0, len(data), size)]
    pieces, at = [], 0
    for length in size:
        pieces.append(data[at : at + length])
        at += length
    return [piece for piece in [*pieces, data[at:]] if piece]


def shuffled(items: Iterable[T], seed: int) -> list[T]:
    result = list(items)
    random.Random(seed).shuffle(result)
    return result


@dataclass
class Conversation:
    """`open`, `send`, `reply`, `acknowledge` and `close` add to `packets`, and can be chained.

    `segment` and `segments` only return packets, for the caller to reorder, spoil or lose before `add`.
    """

    client: str = CLIENT
    server: str = SERVER
    client_port: int = 40000
    server_port: int = 80
    client_seq: int = 1000
    server_seq: int = 5000
    packets: list[bytes] = field(default_factory=list)

    @property
    def frames(self) -> list[bytes]:
        return [ethernet(packet) for packet in self.packets]

    def segment(
        self, data: bytes = b"", *, to_server: bool = True, flags: int = Flag.ACK, advance: bool = True, **fields: Any
    ) -> bytes:
        """The next segment. `fields` go to `tcp`, and may override `seq` and `ack`."""
        seq, ack = (self.client_seq, self.server_seq) if to_server else (self.server_seq, self.client_seq)
        fields = {"seq": seq, "ack": ack if flags & Flag.ACK else 0, "flags": flags} | fields
        used = len(data) + bool(flags & Flag.SYN) + bool(flags & Flag.FIN) if advance else 0
        if to_server:
            self.client_seq += used
            return tcp(data, self.client, self.server, self.client_port, self.server_port, **fields)
        self.server_seq += used
        return tcp(data, self.server, self.client, self.server_port, self.client_port, **fields)

    def segments(
        self, data: bytes, size: int | Sequence[int] = SEGMENT_BYTES, *, to_server: bool = True, **fields: Any
    ) -> list[bytes]:
        fields = {"flags": Flag.PSH | Flag.ACK} | fields
        return [self.segment(piece, to_server=to_server, **fields) for piece in split(data, size)]

    def add(self, *packets: bytes) -> Self:
        self.packets += packets
        return self

    def open(self, data: bytes = b"") -> Self:
        """The handshake, with `data` on the SYN."""
        syn = self.segment(data, flags=Flag.SYN)
        return self.add(syn, self.segment(to_server=False, flags=Flag.SYN | Flag.ACK), self.segment())

    def acknowledge(self, *, to_server: bool) -> Self:
        return self.add(self.segment(to_server=to_server))

    def send(self, data: bytes, size: int | Sequence[int] = SEGMENT_BYTES, **fields: Any) -> Self:
        """The client's data, then the server's acknowledgement."""
        return self.add(*self.segments(data, size, **fields)).acknowledge(to_server=False)

    def reply(self, data: bytes, size: int | Sequence[int] = SEGMENT_BYTES, **fields: Any) -> Self:
        """The server's data, then the client's acknowledgement."""
        return self.add(*self.segments(data, size, to_server=False, **fields)).acknowledge(to_server=True)

    def close(self) -> Self:
        fin = Flag.FIN | Flag.ACK
        return self.add(self.segment(flags=fin), self.segment(to_server=False, flags=fin), self.segment())
