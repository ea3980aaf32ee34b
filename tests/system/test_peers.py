"""Behaviour that no manual states, with the answers that Suricata 7 and Snort 3 give for the same traffic."""

import struct
from socket import inet_aton

import pytest

from traffic import Conversation, Flag, ethernet, fragments, icmp, udp
from traffic.packets import CLIENT, SERVER

GET = b"GET /a.exe HTTP/1.1\r\nHost: example.org\r\n\r\n"
POST = b"POST /a.exe HTTP/1.1\r\nHost: example.org\r\nContent-Length: 6\r\n\r\nsecret"
OK = b"HTTP/1.1 200 OK\r\nServer: test\r\nContent-Length: 5\r\n\r\nreply"
UNREACHABLE = 3


def rules(*lines):
    """Each line is an action, a protocol and options. Sids count from 1."""
    parts = (f"{line} ".split(" ", 2) for line in lines)
    return "".join(
        f"{action} {protocol} any any -> any any ({options} sid:{sid};)\n"
        for sid, (action, protocol, options) in enumerate(parts, 1)
    )


def visit(request=GET, response=OK, **ends):
    return Conversation(**ends).open().send(request).reply(response).close().frames


def fired(run):
    return sorted(set(run.sids))


def test_beside_an_http_buffer_snorts_pkt_data_is_the_body(weir):
    text = rules(
        'alert tcp http_uri; content:"/a"; pkt_data; content:"Host"; service:http;',
        'alert tcp http_uri; content:"/a"; pkt_data; content:"secret",depth 6; service:http;',
        'alert tcp flow:to_client; http_header; content:"test"; pkt_data; content:"200"; service:http;',
        'alert tcp flow:to_client; http_header; content:"test"; pkt_data; content:"reply"; service:http;',
    )
    assert weir(text, visit(POST)).sids == [2, 4]
    assert weir(text, visit(GET)).sids == [4]


@pytest.mark.parametrize(("service", "sids"), [("http", [1]), ("smtp", []), ("ftp", [])])
def test_snorts_file_data_is_of_the_named_service(weir, service, sids):
    text = rules(f'alert tcp file_data; content:"secret"; service:{service};')
    assert weir(text, visit(POST, server_port=25)).sids == sids


def test_the_request_that_upgrades_is_also_http2s_first(weir):
    request = b"GET /old HTTP/1.1\r\nHost: example.org\r\nUpgrade: h2c\r\n\r\n"
    response = b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: h2c\r\n\r\n"
    options = 'http.uri; content:"/old"; http.host; content:"example.org";'
    assert weir(rules(f"alert http1 {options}", f"alert http2 {options}"), visit(request, response)).sids == [1, 2]


@pytest.mark.parametrize("inline", [False, True])
def test_bytes_on_a_syn_are_established(weir, inline):
    text = rules(
        'alert tcp flow:established,to_server; content:"a.exe";',
        'alert http flow:established,to_server; http.uri; content:"a.exe";',
    )
    assert weir(text, Conversation().open(GET).reply(OK).close().frames, inline=inline).sids == [1, 2]


def test_a_flow_of_one_packet_has_a_service_but_no_session(weir):
    text = rules("alert http", "alert tcp flow:not_established;", "alert tcp flow:established;")
    assert weir(text, [ethernet(Conversation().segment(GET))]).sids == [1, 2]


def test_a_bit_set_by_a_header_rule_does_not_hide_the_packets_bytes(weir):
    text = rules("alert ip hostbits:set,seen;", 'alert ip hostbits:isnotset,other; content:"GET";')
    assert weir(text, [ethernet(Conversation().segment(GET))]).sids == [1, 2]


@pytest.mark.parametrize(
    ("first", "second", "passive", "inline"),
    [
        ('pass http http.uri; content:"/a";', "alert tcp dsize:>0;", [2], []),
        ('pass http http.uri; content:"/a";', "alert http", [2], []),
        ('pass http http.uri; content:"/a";', 'alert tcp content:"200 OK";', [], []),
        ("pass tcp dsize:>0;", 'alert http http.uri; content:"/a";', [2], []),
        ("pass tcp flow:to_server;", 'alert tcp content:"GET";', [], []),
        ("pass tcp flow:to_server;", 'alert tcp content:"200 OK";', [2], [2]),
        ("pass http", 'alert http http.uri; content:"/a";', [], []),
        ('drop tcp content:"GET";', "alert http flow:to_client;", [1, 2], [1]),
        ('drop tcp content:"GET";', 'alert tcp content:"200 OK";', [1], [1]),
    ],
)
def test_how_far_an_action_reaches(weir, first, second, passive, inline):
    assert fired(weir(rules(first, second), visit())) == passive
    assert fired(weir(rules(first, second), visit(), inline=True)) == inline


def test_an_icmp_error_about_a_blocked_flow_is_blocked_with_it(weir):
    text = "drop udp any any -> any 7 (sid:1;)"
    blocked, allowed = udp(b"a", dport=7), udp(b"a", dport=9)
    errors = [ethernet(icmp(quote, SERVER, CLIENT, kind=UNREACHABLE)) for quote in (blocked, allowed)]
    run = weir(text, [ethernet(blocked), ethernet(allowed), *errors], inline=True)
    assert run.forwarded == [ethernet(allowed), errors[1]]


@pytest.mark.parametrize(
    ("port", "source", "sids"), [(53, b"\4code", []), (53, b"\x20\x01", [1]), (3544, b"\4code", [1])]
)
def test_on_the_dns_port_teredo_needs_its_prefix(weir, port, source, sids):
    inner = struct.pack("!IHBB16s16s", 6 << 28, 0, 59, 64, source, b"\1")
    assert weir(rules("alert ipv6"), [ethernet(udp(inner, dport=port))]).sids == sids


def test_dsize_measures_datagrams_and_not_fragments(weir):
    frames = [ethernet(piece) for piece in fragments(udp(bytes(24)), 16)]
    assert weir(rules("alert ip dsize:16;", "alert ip dsize:24;"), frames).sids == [2]


def test_a_negated_dsize_needs_a_payload(weir):
    assert weir(rules("alert tcp dsize:!5;"), visit()).sids == [1, 1]


def test_an_unanswered_datagram_can_fail_recognition(weir):
    assert weir(rules("alert udp app-layer-protocol:failed;"), [ethernet(udp(b"?" * 40, dport=7))]).sids == [1]


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ("l3_proto:ipv4; flags:S;", 1),
        ("l3_proto:ipv6; flags:S;", 0),
        (f'ip.src; content:"|{inet_aton(CLIENT).hex()}|"; flags:S;', 1),
        (f'ip.dst; content:"|{inet_aton(CLIENT).hex()}|"; flags:S;', 0),
        ("flags:S; noalert; alert;", 1),
        ('filename:"a.exe"; filestore;', 1),
        ('filename:"b.exe"; filestore;', 0),
        ("flow:to_server; filestore;", 0),
    ],
)
def test_rarer_keywords(weir, options, count):
    assert weir(rules(f"alert ip {options}"), visit()).sids == [1] * count


def test_ssh_software_ends_before_the_comments(weir):
    frames = visit(b"SSH-2.0-Client_1.0 Debian\r\n", b"SSH-2.0-Server\r\n", server_port=22)
    assert weir(rules('alert ssh ssh.software; content:"Client_1.0"; endswith;'), frames).sids == [1]


def test_a_flow_seen_one_way_is_forwarded_inspected_and_counted(weir):
    talk = Conversation()
    frames = [ethernet(packet) for packet in (talk.segment(flags=Flag.SYN), talk.segment(), talk.segment(GET))]
    text = rules('alert http flow:established,to_server; http.uri; content:"a.exe";')
    run = weir(text, frames, inline=True)
    assert (run.sids, run.forwarded, run.counters["flow.one_way"]) == ([1], frames, 1)
    assert weir(text, visit(), inline=True).counters["flow.one_way"] == 0
