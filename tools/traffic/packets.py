"""IP packets with right lengths and checksums. The addresses choose between IPv4 and IPv6."""

import struct
from collections.abc import Sequence
from enum import IntFlag
from functools import lru_cache
from ipaddress import ip_address
from socket import IPPROTO_FRAGMENT, IPPROTO_ICMP, IPPROTO_ICMPV6, IPPROTO_TCP, IPPROTO_UDP

CLIENT, SERVER = "192.168.1.10", "203.0.113.80"
CLIENT6, SERVER6 = "2001:db8::10", "2001:db8:1::80"

IPV6_BYTES = 40
IPV4_MORE_FRAGMENTS = 0x2000


class Flag(IntFlag):
    FIN = 0x01
    SYN = 0x02
    RST = 0x04
    PSH = 0x08
    ACK = 0x10
    URG = 0x20


def checksum(data: bytes) -> bytes:
    """The Internet checksum (RFC 1071), which is arithmetic modulo 65535."""
    return (-int.from_bytes(data + bytes(len(data) % 2)) % 0xFFFF).to_bytes(2)


def version(packet: bytes) -> int:
    return packet[0] >> 4


@lru_cache(maxsize=1024)
def _packed(address: str) -> bytes:
    return ip_address(address).packed


def _padded(options: bytes) -> bytes:
    return options + bytes(-len(options) % 4)


def _seal_ipv4(header: bytes) -> bytes:
    return header[:10] + checksum(header[:10] + header[12:]) + header[12:]


def ip(
    protocol: int,
    payload: bytes,
    src: str = CLIENT,
    dst: str = SERVER,
    *,
    ttl: int = 64,
    ident: int = 1,
    options: bytes = b"",
    extensions: Sequence[int] = (),
) -> bytes:
    """`ident` and `options` are IPv4's. `extensions` lists the types of empty IPv6 extension headers."""
    addresses = _packed(src) + _packed(dst)
    if ":" in src:
        for extension in reversed(extensions):
            protocol, payload = extension, bytes([protocol]) + bytes(7) + payload
        return struct.pack("!IHBB", 6 << 28, len(payload), protocol, ttl) + addresses + payload
    options = _padded(options)
    size = 20 + len(options)
    fixed = struct.pack("!BxHH2xBB2x", 0x40 | size // 4, size + len(payload), ident, ttl, protocol)
    return _seal_ipv4(fixed + addresses + options) + payload


def _seal(protocol: int, segment: bytes, field: int, src: str, dst: str, *, wrong: bool = False) -> bytes:
    pseudo = _packed(src) + _packed(dst) + struct.pack("!HH", protocol, len(segment))
    value = checksum((b"" if protocol == IPPROTO_ICMP else pseudo) + segment)
    if wrong:
        value = b"\xba\xad" if value != b"\xba\xad" else b"\xde\xad"
    elif protocol == IPPROTO_UDP and value == bytes(2):
        value = b"\xff\xff"
    return segment[:field] + value + segment[field + 2 :]


def tcp(
    payload: bytes = b"",
    src: str = CLIENT,
    dst: str = SERVER,
    sport: int = 40000,
    dport: int = 80,
    *,
    seq: int = 0,
    ack: int = 0,
    flags: int = Flag.ACK,
    window: int = 65535,
    urgent: int = 0,
    options: bytes = b"",
    ttl: int = 64,
    bad_checksum: bool = False,
    extensions: Sequence[int] = (),
) -> bytes:
    options = _padded(options)
    words = 5 + len(options) // 4
    header = struct.pack("!HHIIBBH2xH", sport, dport, seq % 2**32, ack % 2**32, words << 4, flags, window, urgent)
    segment = _seal(IPPROTO_TCP, header + options + payload, 16, src, dst, wrong=bad_checksum)
    return ip(IPPROTO_TCP, segment, src, dst, ttl=ttl, extensions=extensions)


def udp(
    payload: bytes = b"", src: str = CLIENT, dst: str = SERVER, sport: int = 40000, dport: int = 53, *, ttl: int = 64
) -> bytes:
    header = struct.pack("!HHH2x", sport, dport, 8 + len(payload))
    return ip(IPPROTO_UDP, _seal(IPPROTO_UDP, header + payload, 6, src, dst), src, dst, ttl=ttl)


def icmp(
    payload: bytes = b"",
    src: str = CLIENT,
    dst: str = SERVER,
    *,
    kind: int | None = None,
    code: int = 0,
    ident: int = 0,
    seq: int = 0,
) -> bytes:
    """An echo request, unless `kind` gives another type."""
    protocol, echo = (IPPROTO_ICMPV6, 128) if ":" in src else (IPPROTO_ICMP, 8)
    header = struct.pack("!BB2xHH", echo if kind is None else kind, code, ident, seq)
    return ip(protocol, _seal(protocol, header + payload, 2, src, dst), src, dst)


def _header_len(packet: bytes) -> int:
    return (packet[0] & 0x0F) * 4 if version(packet) == 4 else IPV6_BYTES


def fragment(packet: bytes, offset: int, data: bytes, *, more: bool, ident: int = 1) -> bytes:
    """One fragment with `packet`'s header and any data at all."""
    header = packet[: _header_len(packet)]
    if version(packet) == 4:
        place = offset // 8 | (IPV4_MORE_FRAGMENTS if more else 0)
        fields = struct.pack("!HHH", len(header) + len(data), ident % 2**16, place)
        return _seal_ipv4(header[:2] + fields + header[8:]) + data
    extension = struct.pack("!BxHI", header[6], offset | more, ident)
    fields = struct.pack("!HB", len(extension) + len(data), IPPROTO_FRAGMENT)
    return header[:4] + fields + header[7:] + extension + data


def fragments(packet: bytes, size: int, *, ident: int = 1) -> list[bytes]:
    """`packet` in order, in fragments with `size` bytes of data, a multiple of 8."""
    data = packet[_header_len(packet) :]
    return [
        fragment(packet, at, data[at : at + size], more=at + size < len(data), ident=ident)
        for at in range(0, len(data), size)
    ]
