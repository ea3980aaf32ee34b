"""Tunnels: each function puts an IP packet inside another."""

import struct
from socket import IPPROTO_GRE, IPPROTO_IPIP, IPPROTO_IPV6

from traffic.links import EtherType, LinkType, ether_type, ethernet, frame
from traffic.packets import checksum, ip, udp, version

NEAR, FAR = "198.51.100.1", "198.51.100.2"
NEAR6, FAR6 = "2001:db8:2::1", "2001:db8:2::2"

GRE_CHECKSUM, GRE_KEY, GRE_SEQUENCE, GRE_VERSION_1 = 0x8000, 0x2000, 0x1000, 0x0001


def ip_in_ip(packet: bytes, src: str = NEAR, dst: str = FAR) -> bytes:
    return ip(IPPROTO_IPIP if version(packet) == 4 else IPPROTO_IPV6, packet, src, dst)


def ip_in_ipv6(packet: bytes) -> bytes:
    return ip_in_ip(packet, NEAR6, FAR6)


def _gre(flags: int, kind: int, rest: bytes) -> bytes:
    header = struct.pack("!HH", flags, kind)
    if flags & GRE_CHECKSUM:
        header += checksum(header + rest) + bytes(2)
    return ip(IPPROTO_GRE, header + rest, NEAR, FAR)


def gre(packet: bytes) -> bytes:
    return _gre(GRE_CHECKSUM | GRE_KEY, ether_type(packet), struct.pack("!I", 7) + packet)


def gre_ethernet(packet: bytes) -> bytes:
    return _gre(0, EtherType.BRIDGED, ethernet(packet))


def gre_ppp(packet: bytes) -> bytes:
    """As PPTP carries it."""
    inner = frame(LinkType.PPP, packet)
    return _gre(GRE_KEY | GRE_SEQUENCE | GRE_VERSION_1, EtherType.PPP, struct.pack("!HHI", len(inner), 1, 1) + inner)


def erspan1(packet: bytes) -> bytes:
    return _gre(0, EtherType.ERSPAN, ethernet(packet))


def erspan2(packet: bytes) -> bytes:
    return _gre(GRE_SEQUENCE, EtherType.ERSPAN, struct.pack("!IH6x", 1, 1 << 12) + ethernet(packet))


def erspan3(packet: bytes) -> bytes:
    return _gre(GRE_SEQUENCE, EtherType.ERSPAN3, struct.pack("!IH10x", 1, 2 << 12) + ethernet(packet))


def vxlan(packet: bytes) -> bytes:
    return udp(struct.pack("!B3xI", 0x08, 42 << 8) + ethernet(packet), NEAR, FAR, dport=4789)


def geneve(packet: bytes) -> bytes:
    option = struct.pack("!HBB4x", 0xFFFF, 1, 1)
    header = struct.pack("!BxHI", len(option) // 4, EtherType.BRIDGED, 42 << 8)
    return udp(header + option + ethernet(packet), NEAR, FAR, dport=6081)


def teredo(packet: bytes) -> bytes:
    """Carries IPv6 only."""
    return udp(packet, NEAR, FAR, dport=3544)
