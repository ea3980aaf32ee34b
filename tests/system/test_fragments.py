"""IP fragments wait for their datagram, then leave as they came or not at all."""

import pytest

from blocking import BEFORE_MATCH, FORBIDDEN, HARMLESS, RULE, visit
from traffic import CLIENT, CLIENT6, SERVER, SERVER6, Record, ethernet, fragment, fragments, shuffled, tcp, tunnels, udp

DATAGRAM_RULE = 'drop udp any any -> any any (content:"forbidden"; sid:2;)\n'


def cut_up(packets, size, order=list):
    """The fragments of each packet."""
    return [order(fragments(packet, size, ident=ident)) for ident, packet in enumerate(packets)]


def frames_of(groups):
    return [ethernet(packet) for group in groups for packet in group]


@pytest.mark.parametrize("order", [list, reversed, lambda parts: shuffled(parts, 1)], ids=["kept", "reversed", "mixed"])
@pytest.mark.parametrize(("client", "server"), [(CLIENT, SERVER), (CLIENT6, SERVER6)], ids=["ipv4", "ipv6"])
def test_tiny_fragments_in_any_order(weir, client, server, order):
    def groups(request):
        return [list(group) for group in cut_up(visit(request, client=client, server=server).packets, 8, order)]

    harmless = frames_of(groups(HARMLESS))
    run = weir(RULE, harmless, inline=True)
    assert (run.sids, run.forwarded) == ([], harmless)

    forbidden = groups(FORBIDDEN)
    run = weir(RULE, frames_of(forbidden), inline=True)
    assert (run.sids, run.forwarded) == ([1], frames_of(forbidden[:BEFORE_MATCH]))
    assert weir(RULE, frames_of(forbidden)).sids == [1]


@pytest.mark.parametrize(("word", "sids"), [(b"forbidden", [2]), (b"permitted", [])])
def test_fragments_of_a_tunnel_of_fragments(weir, word, sids):
    inner = fragments(udp(b"this one is " + word), 24)
    frames = frames_of(cut_up(map(tunnels.gre, inner), 16))
    run = weir(DATAGRAM_RULE, frames, inline=True)
    assert (run.sids, run.forwarded) == (sids, [] if sids else frames)


def test_a_match_inside_one_fragment_is_logged_once_with_its_ports(weir):
    run = weir(DATAGRAM_RULE, frames_of([fragments(udp(b"forbidden, and a tail"), 24)]))
    assert [event.get("dest_port") for event in run.alerts] == [53]


def test_a_duplicate_is_harmless(weir):
    first, last = fragments(udp(b"this one is permitted"), 16)
    frames = frames_of([[first, first, last]])
    assert weir(DATAGRAM_RULE, frames, inline=True).forwarded == frames


def test_a_conflicting_overlap_drops_the_datagram(weir):
    harmless, forbidden = (fragments(udp(head + b"idden"), 16) for head in (b"....unh-", b"....forb"))
    run = weir(DATAGRAM_RULE, frames_of([[harmless[0], forbidden[0], harmless[1]]]), inline=True)
    assert run.forwarded == []
    assert "fragment_conflict" in run.output


def test_an_incomplete_datagram_delays_nothing_else(weir):
    first, last = frames_of([fragments(udp(b"this one is permitted"), 16)])
    other = ethernet(udp(b"another"))
    assert weir(DATAGRAM_RULE, [first, other, last], inline=True).forwarded == [other, first, last]
    run = weir(DATAGRAM_RULE, [first, other, Record(last, pause=61)], inline=True)
    assert run.forwarded == [other]
    assert "fragment_timeout" in run.output


def test_header_chains_and_atomic_fragments_hide_nothing(weir):
    packet = tcp(FORBIDDEN, CLIENT6, SERVER6, extensions=[60, 43, 60])
    atomic = fragment(packet, 0, packet[40:], more=False)
    for parts in ([packet], [atomic], fragments(packet, 8)):
        run = weir(RULE, frames_of([parts]), inline=True)
        assert (run.sids, run.forwarded) == ([1], [])


def test_rules_see_each_fragment(weir):
    rules = "alert ip any any -> any any (fragbits:M; sid:3;)\nalert ip any any -> any any (fragoffset:>0; sid:4;)\n"
    assert weir(rules, frames_of([fragments(udp(bytes(16)), 8)])).sids == [3, 3, 4, 4]
