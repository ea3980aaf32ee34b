"""Link headers around an IP packet."""

import struct
from collections.abc import Sequence
from enum import IntEnum

from traffic.packets import version


class LinkType(IntEnum):
    """As capture files number them."""

    LOOPBACK = 0
    ETHERNET = 1
    PPP = 9
    RAW = 101
    CISCO_HDLC = 104
    COOKED = 113
    COOKED2 = 276


class EtherType(IntEnum):
    IPV4 = 0x0800
    ERSPAN3 = 0x22EB
    BRIDGED = 0x6558
    VLAN = 0x8100
    IPV6 = 0x86DD
    PPP = 0x880B
    MPLS = 0x8847
    PPPOE = 0x8864
    ERSPAN = 0x88BE
    VN_TAG = 0x8926
    NSH = 0x894F


def ether_type(packet: bytes) -> int:
    return EtherType.IPV4 if version(packet) == 4 else EtherType.IPV6


def _macs(packet: bytes) -> bytes:
    """Destination and source, made from the ends of the IP addresses so that replies mirror them."""
    src, dst = (packet[12:16], packet[16:20]) if version(packet) == 4 else (packet[20:24], packet[36:40])
    return b"\x02\x00" + dst + b"\x02\x00" + src


def ethernet(packet: bytes, *, vlans: Sequence[int] = (), outer_type: int = EtherType.VLAN) -> bytes:
    """`vlans` lists tags from the outermost, which has the type `outer_type`."""
    tags = b"".join(struct.pack("!HH", EtherType.VLAN if at else outer_type, vlan) for at, vlan in enumerate(vlans))
    return _macs(packet) + tags + ether_type(packet).to_bytes(2) + packet


def _shimmed(kind: int, shim: bytes, packet: bytes) -> bytes:
    return _macs(packet) + kind.to_bytes(2) + shim + packet


def _ppp_protocol(packet: bytes) -> bytes:
    return b"\x00\x21" if version(packet) == 4 else b"\x00\x57"


def mpls(packet: bytes, *, labels: Sequence[int] = (100, 200), pseudowire: bool = False) -> bytes:
    stack = b"".join(
        struct.pack("!I", label << 12 | (at == len(labels)) << 8 | 64) for at, label in enumerate(labels, 1)
    )
    if pseudowire:
        stack += bytes(4) + ethernet(packet).removesuffix(packet)
    return _shimmed(EtherType.MPLS, stack, packet)


def pppoe(packet: bytes) -> bytes:
    return _shimmed(EtherType.PPPOE, struct.pack("!BxHH", 0x11, 1, len(packet) + 2) + _ppp_protocol(packet), packet)


def vn_tag(packet: bytes) -> bytes:
    return _shimmed(EtherType.VN_TAG, struct.pack("!IH", 1, ether_type(packet)), packet)


def nsh(packet: bytes) -> bytes:
    next_protocol = 1 if version(packet) == 4 else 2
    return _shimmed(EtherType.NSH, struct.pack("!HBBI16x", 0x0FC6, 1, next_protocol, 0x1FF), packet)


def snap(packet: bytes) -> bytes:
    return _shimmed(len(packet) + 8, b"\xaa\xaa\x03\0\0\0" + ether_type(packet).to_bytes(2), packet)


def frame(link: LinkType, packet: bytes) -> bytes:
    """The plainest frame of a link type."""
    kind = ether_type(packet).to_bytes(2)
    source = _macs(packet)[6:] + bytes(2)
    headers = {
        LinkType.LOOPBACK: struct.pack("<I", 2 if version(packet) == 4 else 24),
        LinkType.ETHERNET: _macs(packet) + kind,
        LinkType.PPP: b"\xff\x03" + _ppp_protocol(packet),
        LinkType.RAW: b"",
        LinkType.CISCO_HDLC: b"\x0f\x00" + kind,
        LinkType.COOKED: struct.pack("!HHH", 0, 1, 6) + source + kind,
        LinkType.COOKED2: kind + struct.pack("!2xIHBB", 1, 1, 0, 6) + source,
    }
    return headers[link] + packet
