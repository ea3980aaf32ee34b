"""The same traffic in other packets. Frames other than plain TCP or UDP over IP over Ethernet are left alone."""

import struct
from collections.abc import Callable
from random import Random
from socket import IPPROTO_TCP, IPPROTO_UDP

from traffic.capture import PCAP_HEADER, PCAP_RECORD, read_records
from traffic.links import EtherType
from traffic.packets import IPV6_BYTES, Flag, checksum, fragments

ETHERNET_BYTES = 14
IPV4_FRAGMENT_BITS = 0x3FFF
MAX_SEGMENT_BYTES = 9
FRAGMENT_BYTES = 24

Cutter = Callable[[bytes, Random], list[bytes]]


def _open(frame: bytes) -> tuple[int, bytes, bytes]:
    """The protocol, the IP header and its payload; no protocol for what cannot be cut."""
    kind, packet = int.from_bytes(frame[12:14]), frame[ETHERNET_BYTES:]
    if kind == EtherType.IPV4 and not int.from_bytes(packet[6:8]) & IPV4_FRAGMENT_BITS and len(packet) >= 20:
        protocol, start, end = packet[9], (packet[0] & 0x0F) * 4, int.from_bytes(packet[2:4])
    elif kind == EtherType.IPV6 and len(packet) >= IPV6_BYTES:
        protocol, start, end = packet[6], IPV6_BYTES, IPV6_BYTES + int.from_bytes(packet[4:6])
    else:
        return 0, b"", b""
    return protocol if start + 8 <= end <= len(packet) else 0, packet[:start], packet[start:end]


def _with_segment(header: bytes, segment: bytes) -> bytes:
    if header[0] >> 4 == 4:
        addresses = header[12:20]
        header = header[:2] + (len(header) + len(segment)).to_bytes(2) + header[4:10] + bytes(2) + header[12:]
        header = header[:10] + checksum(header) + header[12:]
    else:
        addresses = header[8:]
        header = header[:4] + len(segment).to_bytes(2) + header[6:]
    pseudo = addresses + struct.pack("!HH", IPPROTO_TCP, len(segment))
    return header + segment[:16] + checksum(pseudo + segment[:16] + segment[18:]) + segment[18:]


def shuffled_segments(frame: bytes, chance: Random) -> list[bytes]:
    protocol, header, segment = _open(frame)
    if protocol != IPPROTO_TCP or len(segment) <= 20 or segment[13] & (Flag.SYN | Flag.RST | Flag.URG):
        return [frame]
    start = (segment[12] >> 4) * 4
    seq, data, pieces, at = int.from_bytes(segment[4:8]), segment[start:], [], 0
    while at < len(data):
        end = at + chance.randint(1, MAX_SEGMENT_BYTES)
        flags = segment[13] if end >= len(data) else segment[13] & ~int(Flag.FIN)
        tcp = segment[:4] + ((seq + at) % 2**32).to_bytes(4) + segment[8:13] + bytes([flags]) + segment[14:start]
        pieces.append(frame[:ETHERNET_BYTES] + _with_segment(header, tcp + data[at:end]))
        at = end
    chance.shuffle(pieces)
    return pieces or [frame]


def reversed_fragments(frame: bytes, chance: Random) -> list[bytes]:
    protocol, header, payload = _open(frame)
    if protocol not in (IPPROTO_TCP, IPPROTO_UDP) or len(payload) <= FRAGMENT_BYTES:
        return [frame]
    pieces = fragments(header + payload, FRAGMENT_BYTES, ident=chance.getrandbits(32))
    return [frame[:ETHERNET_BYTES] + piece for piece in reversed(pieces)]


CUTTERS: dict[str, Cutter] = {"segments": shuffled_segments, "fragments": reversed_fragments}


def recut(capture: bytes, cutter: Cutter, seed: int = 1) -> bytes:
    """Each frame's pieces keep its time."""
    chance, parts = Random(seed), [capture[: PCAP_HEADER.size]]
    for time, frame in read_records(capture):
        for piece in cutter(frame, chance):
            parts += [PCAP_RECORD.pack(*time, len(piece), len(piece)), piece]
    return b"".join(parts)
