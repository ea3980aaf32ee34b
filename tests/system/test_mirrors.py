"""Packets that no receiver acts on: mirrored copies, and UDP that only looks like a tunnel."""

import re
import struct
from random import Random

import pytest

from blocking import FORBIDDEN, HARMLESS, RULE, visit
from traffic import CLIENT6, SERVER6, Conversation, Flag, Record, ethernet, fragments, ip, tcp, tunnels, udp

MARKER_RULES = "".join(
    f'drop {protocol} any any -> any any (content:"marker"; sid:{sid};)\n' for sid, protocol in ((2, "tcp"), (3, "udp"))
)
STRICT = ("--set", "uninspected=drop")
KINDS = [tunnels.erspan1, tunnels.erspan2, tunnels.erspan3]


def frames(packets, wrap=bytes):
    return [ethernet(wrap(packet)) for packet in packets]


def without_checksum(segment):
    return segment[:36] + bytes(2) + segment[38:]


def conflicting_resend():
    talk = Conversation().open()
    return talk.add(talk.segment(b"one text", advance=False), talk.segment(b"another!")).packets


def stray_segments():
    talk = Conversation().open()
    return talk.add(talk.segment(b"no ACK", flags=Flag.PSH), tcp(b"far ahead", seq=1 << 30)).packets


def nested(depth):
    return tunnels.gre(nested(depth - 1)) if depth else udp(b"deep")


IRREGULAR = {
    "unfinished-checksum": [without_checksum(packet) for packet in visit(HARMLESS).packets],
    "conflicting-resend": conflicting_resend(),
    "stray-segments": stray_segments(),
    "urgent": Conversation().open().send(b"urgent", flags=Flag.ACK | Flag.URG).packets,
    "lone-fragment": fragments(udp(bytes(32)), 16)[:1],
    "conflicting-fragments": [fragments(udp(fill * 32), 16)[1] for fill in (b"a", b"b")],
    "rebuilt-and-unfinished": fragments(without_checksum(tcp(bytes(32))), 16),
    "malformed": [ip(6, b"short"), udp(b"x")[:12]],
    "truncated": [udp(bytes(500))[:128]],
    "too-deep": [nested(20)],
    "replaced": [udp(b"old word")],
}


@pytest.mark.parametrize("flags", [(), STRICT], ids=["default", "strict"])
@pytest.mark.parametrize("name", IRREGULAR)
def test_a_mirror_of_irregular_traffic_passes_unchanged(weir, name, flags):
    rules = MARKER_RULES + 'alert udp any any -> any any (content:"old"; replace:"new"; sid:4;)\n'
    mirrored = [wrap(packet) for wrap in KINDS for packet in IRREGULAR[name]]
    sent = frames(mirrored)
    sent += frames(part for ident, packet in enumerate(mirrored) for part in fragments(packet, 24, ident=ident))
    run = weir(rules, sent, *flags, inline=True)
    assert run.forwarded == sent
    assert [event for event in run.events if event["event_type"] == "drop"] == []


@pytest.mark.parametrize("packets", [fragments(udp(b"the marker, cut"), 16), [udp(b"marker" + bytes(500))[:128]]])
def test_mirrored_fragments_and_truncated_copies_are_inspected(weir, packets):
    assert weir(MARKER_RULES, frames(packets, tunnels.erspan2), inline=True).sids == [3]


@pytest.mark.parametrize("wrap", [tunnels.gre_ethernet, tunnels.gre, tunnels.vxlan, tunnels.geneve])
def test_unfinished_checksums_in_any_tunnel_stay_and_hide_nothing(weir, wrap):
    """Hypervisors mirror in these too. But each may be a real tunnel, whose receiver discards such a segment."""
    carriers = [wrap(packet) for packet in IRREGULAR["unfinished-checksum"]]
    for sent in (carriers, [part for n, each in enumerate(carriers) for part in fragments(each, 24, ident=n)]):
        assert weir(RULE, frames(sent), inline=True).forwarded == frames(sent)

    for data, flags in ((b"xxx", Flag.ACK), (b"", Flag.RST), (b"", Flag.FIN | Flag.ACK), (b"", Flag.SYN)):
        talk = Conversation().open().send(b"mar")
        decoy = without_checksum(talk.segment(data, flags=flags, advance=False))
        sent = frames(talk.add(decoy, talk.segment(b"ker")).packets, wrap)
        assert sent[-1] not in weir(MARKER_RULES, sent, inline=True).forwarded


def test_erspan_3_may_carry_bare_ip(weir):
    header = struct.pack("!HHIH8xH", 0x1000, 0x22EB, 1, 2 << 12, 2 << 10)
    assert weir(MARKER_RULES, frames([ip(47, header + udp(b"marker"))])).sids == [3]


def test_a_blocked_copy_does_not_block_the_real_flow(weir):
    real = visit(HARMLESS).frames
    run = weir(RULE, frames(visit(FORBIDDEN).packets, tunnels.erspan2) + real, inline=True)
    assert run.sids == [1] and run.forwarded[-len(real) :] == real


@pytest.mark.parametrize("wrap", [bytes, tunnels.gre], ids=["plain", "gre"])
def test_a_copy_does_not_hide_the_real_flows_bytes(weir, wrap):
    real = frames(visit(FORBIDDEN).packets, wrap)
    copies = frames(visit(HARMLESS).packets[:7], tunnels.erspan2)
    run = weir(RULE, real[:3] + copies + real[3:], inline=True)
    assert (run.sids, run.forwarded) == ([1], real[:3] + copies + real[3:4])


def test_a_mirrored_fragment_completes_no_real_datagram(weir):
    first, last = frames(fragments(udp(b"....a marker"), 16), tunnels.gre)
    copy = ethernet(tunnels.erspan2(fragments(udp(b"....a market"), 16)[1]))
    run = weir(MARKER_RULES, [first, copy, last], inline=True)
    assert (run.sids, run.forwarded) == ([3], [copy])


def test_copies_are_counted_apart(weir):
    rule = 'drop udp any any -> any any (content:"x"; detection_filter:track by_src, count 2, seconds 60; sid:1;)'
    sent = [ethernet(wrap(udp(b"x"))) for wrap in (tunnels.erspan2, bytes) * 2]
    assert weir(rule, sent, inline=True).forwarded == sent


def lookalikes():
    """Each starts as an IPv6 header of the right length does, or as VXLAN or Geneve on its port."""
    random = Random(1)
    yield udp(struct.pack("!6I16x", 0x6A1BB0B5, 0, 2, 100005, 3, 0), dport=20048)  # an RPC call
    for protocol in range(256):
        for rest in (b"", bytes(8), bytes(24), random.randbytes(24), b"\x11\0\0\1" + bytes(20)):
            header = struct.pack("!IHBB16s16s", 0x61234567, len(rest), protocol, 9, b"some words", b"and some more")
            yield udp(header + rest, sport=protocol + 1000, dport=443)
    for size in range(8, 40):
        yield udp((b"\x08" + bytes(19) + b"\x08\0" + b"answer" * 3)[:size], sport=53, dport=4789)
        yield udp((b"\0\1\x81\0" + b"answer" * 6)[:size], sport=53, dport=6081)


def test_udp_that_only_looks_like_a_tunnel_is_plain_udp(weir):
    sent = frames(lookalikes())
    run = weir(MARKER_RULES, sent, *STRICT, inline=True)
    assert run.forwarded == sent
    assert {name for name, count in run.counters.items() if count and re.search("malformed|uninspected", name)} == set()


def test_rules_still_see_a_datagram_that_only_looks_like_a_tunnel(weir):
    payload = struct.pack("!IHBB32s", 0x61234567, 0, 0, 0, b"marker")
    run = weir(MARKER_RULES, frames([udp(payload, dport=443)]), inline=True)
    assert (run.sids, run.forwarded) == ([3], [])


@pytest.mark.parametrize("server", [SERVER6, "fd00::2", "2001:0:1::2"])
def test_ipv6_in_udp_on_any_port_hides_nothing(weir, server):
    def wrap(packet):
        return udp(packet, tunnels.NEAR, tunnels.FAR, dport=5555)

    first, last = frames(fragments(udp(b"....a marker", CLIENT6, server), 16), wrap)
    run = weir(MARKER_RULES, [first, last, Record(last, pause=61)], inline=True)
    assert (run.sids, run.forwarded) == ([3], [])
    split = Conversation(client=CLIENT6, server=server).open().send(b"a marker", 5)
    assert weir(MARKER_RULES, frames(split.packets, wrap), inline=True).forwarded == frames(split.packets[:4], wrap)


@pytest.mark.parametrize("wrap", [tunnels.teredo, tunnels.vxlan, tunnels.geneve])
def test_a_malformed_packet_in_a_real_tunnel_is_still_malformed(weir, wrap):
    run = weir(MARKER_RULES, frames([ip(6, b"short", "2001:0:1::1", SERVER6)], wrap), *STRICT, inline=True)
    assert (run.counters["decoder.malformed.tcp"], run.forwarded) == (1, [])
