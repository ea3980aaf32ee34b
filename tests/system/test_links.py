"""A request meets the same fate on every link and in every tunnel."""

from functools import partial

import pytest

from blocking import BEFORE_MATCH, FORBIDDEN, HARMLESS, RULE, visit
from traffic import CLIENT, CLIENT6, SERVER, SERVER6, LinkType, Record, ethernet, links, pcap, pcapng, tunnels

FAMILIES = {"ipv4": {"client": CLIENT, "server": SERVER}, "ipv6": {"client": CLIENT6, "server": SERVER6}}


def through(*layers):
    def wrap(packet):
        for layer in layers:
            packet = layer(packet)
        return ethernet(packet)

    return wrap


WAYS = {
    "vlan": partial(ethernet, vlans=[10]),
    "mpls": links.mpls,
    "pseudowire": partial(links.mpls, pseudowire=True),
    "pppoe": links.pppoe,
    "vn-tag": links.vn_tag,
    "nsh": links.nsh,
    "snap": links.snap,
    "ip-in-ip": through(tunnels.ip_in_ip),
    "ip-in-ipv6": through(tunnels.ip_in_ipv6),
    "gre": through(tunnels.gre),
    "gre-ethernet": through(tunnels.gre_ethernet),
    "gre-ppp": through(tunnels.gre_ppp),
    "erspan1": through(tunnels.erspan1),
    "erspan2": through(tunnels.erspan2),
    "erspan3": through(tunnels.erspan3),
    "vxlan": through(tunnels.vxlan),
    "geneve": through(tunnels.geneve),
    "nested": through(tunnels.vxlan, tunnels.gre, tunnels.ip_in_ipv6),
}


def assert_only_the_forbidden_is_blocked(weir, wrap, families, *flags):
    frames, passing = [], []
    for ends in families:
        harmless = [wrap(packet) for packet in visit(HARMLESS, client_port=1, **ends).packets]
        forbidden = [wrap(packet) for packet in visit(FORBIDDEN, client_port=2, **ends).packets]
        frames += harmless + forbidden
        passing += harmless + forbidden[:BEFORE_MATCH]
    run = weir(RULE, frames, *flags, inline=True)
    assert [(event["src_port"], event["alert"]["action"]) for event in run.alerts] == [(2, "blocked")] * len(families)
    assert run.forwarded == passing


@pytest.mark.parametrize("way", WAYS)
def test_shims_and_tunnels(weir, way):
    assert_only_the_forbidden_is_blocked(weir, WAYS[way], FAMILIES.values())


def test_teredo(weir):
    assert_only_the_forbidden_is_blocked(weir, through(tunnels.teredo), [FAMILIES["ipv6"]])


@pytest.mark.parametrize("outer_type", [0x8100, 0x88A8, 0x9100, 0x8200], ids=hex)
def test_double_tags(weir, outer_type):
    wrap = partial(ethernet, vlans=[10, 20], outer_type=outer_type)
    flags = ["--set", "decode.vlan_type=0x8200"] if outer_type == 0x8200 else []
    run = weir(RULE, map(wrap, visit(FORBIDDEN).packets), *flags)
    assert [event["vlan"] for event in run.alerts] == [[10, 20]]


@pytest.mark.parametrize("link", LinkType, ids=lambda link: link.name.lower())
def test_link_types_of_captures(weir, link):
    packets = [packet for ends in FAMILIES.values() for packet in visit(FORBIDDEN, **ends).packets]
    assert weir(RULE, pcap([links.frame(link, packet) for packet in packets], link)).sids == [1, 1]


def test_one_flow_over_the_mixed_links_of_a_pcapng_file(weir):
    kinds = [LinkType.ETHERNET, LinkType.COOKED, LinkType.COOKED2, LinkType.RAW] * 4
    pairs = zip(kinds, visit(FORBIDDEN).packets, strict=False)
    assert weir(RULE, pcapng(Record(links.frame(link, packet), link=link) for link, packet in pairs)).sids == [1]


def test_an_alert_in_a_tunnel_names_the_inner_addresses(weir):
    [event] = weir(RULE, map(WAYS["vxlan"], visit(FORBIDDEN).packets)).alerts
    assert (event["src_ip"], event["dest_ip"], event["proto"]) == (CLIENT, SERVER, "TCP")


def test_frames_that_are_not_sound_ip_pass_unchanged(weir):
    macs = bytes.fromhex("0180c2000002 020000000001")
    arp, lacp, unknown = (macs + bytes.fromhex(kind) + bytes(46) for kind in ("0806", "8809", "88b5"))
    frames = [arp, lacp, unknown, macs[:9], visit(HARMLESS).frames[0][:30]]
    assert weir(RULE, frames, inline=True).forwarded == frames
