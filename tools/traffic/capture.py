"""Capture files, as bytes."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from traffic.links import LinkType

START_US = 1_700_000_000_000_000
STEP_US = 1000
SNAP_LENGTH = 262144

PCAP_MAGIC, PCAP_MAGIC_NANOSECONDS = 0xA1B2C3D4, 0xA1B23C4D
PCAP_HEADER = struct.Struct("<IHH8xII")
PCAP_RECORD = struct.Struct("<IIII")
SECTION_BLOCK, INTERFACE_BLOCK, PACKET_BLOCK = 0x0A0D0D0A, 1, 6
BYTE_ORDER_MAGIC = 0x1A2B3C4D


@dataclass(frozen=True)
class Record:
    """A frame with more said about it. Plain bytes will do for one that follows a millisecond later."""

    frame: bytes
    pause: float = 0  # seconds of silence before it
    link: LinkType = LinkType.ETHERNET  # used by pcapng


def _timed(frames: Iterable[bytes | Record], step_us: int = STEP_US) -> Iterator[tuple[int, Record]]:
    time_us = START_US
    for item in frames:
        record = item if isinstance(item, Record) else Record(item)
        time_us += step_us + round(record.pause * 1e6)
        yield time_us, record


def pcap(
    frames: Iterable[bytes | Record],
    link: LinkType = LinkType.ETHERNET,
    snap: int = SNAP_LENGTH,
    step_us: int = STEP_US,
) -> bytes:
    parts = [PCAP_HEADER.pack(PCAP_MAGIC, 2, 4, snap, link)]
    for time_us, record in _timed(frames, step_us):
        kept = record.frame[:snap]
        parts += [PCAP_RECORD.pack(*divmod(time_us, 10**6), len(kept), len(record.frame)), kept]
    return b"".join(parts)


def _block(kind: int, body: bytes) -> bytes:
    body += bytes(-len(body) % 4)
    length = struct.pack("<I", len(body) + 12)
    return struct.pack("<I", kind) + length + body + length


def pcapng(frames: Iterable[bytes | Record]) -> bytes:
    """Declares an interface for each link type, where it is first used."""
    parts = [_block(SECTION_BLOCK, struct.pack("<IHHq", BYTE_ORDER_MAGIC, 1, 0, -1))]
    links: list[LinkType] = []
    for time_us, record in _timed(frames):
        if record.link not in links:
            links.append(record.link)
            parts.append(_block(INTERFACE_BLOCK, struct.pack("<H2xI", record.link, SNAP_LENGTH)))
        size = len(record.frame)
        header = struct.pack("<5I", links.index(record.link), *divmod(time_us, 2**32), size, size)
        parts.append(_block(PACKET_BLOCK, header + record.frame))
    return b"".join(parts)


def read_records(data: bytes) -> Iterator[tuple[tuple[int, int], bytes]]:
    """The two halves of each time, and each frame, of a little-endian pcap file."""
    if PCAP_HEADER.unpack_from(data)[0] not in (PCAP_MAGIC, PCAP_MAGIC_NANOSECONDS):
        raise ValueError("not a little-endian pcap file")
    at = PCAP_HEADER.size
    while at < len(data):
        seconds, fraction, size, _ = PCAP_RECORD.unpack_from(data, at)
        at += PCAP_RECORD.size + size
        yield (seconds, fraction), data[at - size : at]


def read_pcap(data: bytes) -> list[bytes]:
    return [frame for _, frame in read_records(data)]
