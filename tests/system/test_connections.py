"""Connections that idle, move, start before weir, reuse their ports or send urgent data."""

import pytest

from blocking import FORBIDDEN, HARMLESS, RESPONSE, RULE, visit
from traffic import Conversation, Flag, Record, ethernet, udp

MARKER = 'drop tcp any any -> any any (flow:established,to_server; content:"the marker"; sid:1;)\n'
SECOND, DAY = 1, 86_400


def timed(*stages):
    """Each stage is the seconds of silence before it, and its packets."""
    return [
        Record(ethernet(packet), 0 if i else pause) for pause, packets in stages for i, packet in enumerate(packets)
    ]


def vector(data, width=2):
    return len(data).to_bytes(width, "big") + data


def client_hello(name):
    extension = b"\0\0" + vector(vector(b"\0" + vector(name.encode())))
    hello = b"\3\3" + bytes(33) + vector(b"\x13\x01") + b"\1\0" + vector(extension)
    return b"\x16\3\1" + vector(b"\1" + vector(hello, 3))


def dns_query(name):
    labels = b"".join(vector(label.encode(), 1) for label in name.split("."))
    return b"\0\1\1\0\0\1" + bytes(6) + labels + b"\0\0\1\0\1"


def take(talk):
    packets, talk.packets = talk.packets, []
    return packets


def frames_of(*stages):
    return [ethernet(packet) for packets in stages for packet in packets]


def test_a_match_holds_across_a_long_silence_and_both_parts_are_logged(weir):
    talk = Conversation(server_port=9000)
    before, after = take(talk.open().send(b"the m")), take(talk.send(b"arker"))
    run = weir(MARKER, timed((0, before), (30 * DAY, after)), "--set", "output.flow=yes", inline=True)
    assert run.forwarded == frames_of(before)
    flows = [event["flow"] for event in run.events if event["event_type"] == "flow"]
    assert [flow["pkts_toserver"] + flow["pkts_toclient"] for flow in flows] == [len(before), len(after)]


def test_a_reset_that_the_receiver_ignored_does_not_make_weir_forget(weir):
    talk = Conversation(server_port=9000).open().send(b"the m")
    before, after = take(talk.add(talk.segment(flags=Flag.RST))), [talk.segment(b"arker")]
    assert weir(MARKER, timed((0, before), (DAY, after)), inline=True).forwarded == frames_of(before)


@pytest.mark.parametrize(("last_speaker_resumes", "passes"), [(True, False), (False, True)])
def test_an_idle_flow_gives_way_and_cannot_finish_its_turn(weir, last_speaker_resumes, passes):
    idle = Conversation(server_port=9000)
    before = take(idle.open().reply(b"hello").send(b"the m"))
    other = visit(HARMLESS, client_port=40001).packets
    after = [idle.segment(b"arker", to_server=last_speaker_resumes)]
    capture = timed((0, before), (200 * SECOND, other), (300 * SECOND, after))
    run = weir(MARKER, capture, "--set", "flow.capacity=1", inline=True)
    assert run.forwarded == frames_of(before, other, after if passes else [])


@pytest.mark.parametrize("pause", [0, DAY])
def test_a_new_connection_may_use_the_ports_of_a_blocked_one(weir, pause):
    blocked = Conversation().open().send(FORBIDDEN).packets
    fresh = visit(HARMLESS, client_seq=900_000, server_seq=700_000).packets
    assert weir(RULE, timed((0, blocked), (pause, fresh)), inline=True).forwarded == frames_of(blocked[:3], fresh)


def test_a_syn_that_nobody_answers_lifts_no_block(weir):
    talk = Conversation().open().send(FORBIDDEN[:9])
    rest = talk.segment(FORBIDDEN[9:])
    syn = talk.segment(flags=Flag.SYN, seq=1009)
    assert ethernet(rest) not in weir(RULE, talk.add(rest, syn, rest).frames, inline=True).forwarded


def test_a_blocked_query_does_not_block_the_next_on_its_ports(weir):
    rule = 'drop dns any any -> any any (dns.query; content:"no.example"; sid:1;)'
    bad, good = (ethernet(udp(dns_query(name), dport=53)) for name in ("no.example", "ok.example"))
    assert weir(rule, [bad, good, bad, good], inline=True).forwarded == [good, good]


@pytest.mark.parametrize("missed", [5000, 1 << 20, 3 << 29, 7 << 29])
@pytest.mark.parametrize("forbidden", [None, 0, 1])
def test_a_connection_comes_back_from_another_path(weir, missed, forbidden):
    talk = Conversation()
    before = take(talk.open().send(HARMLESS).reply(RESPONSE))
    talk.client_seq += missed
    turns = [take(talk.send(FORBIDDEN if i == forbidden else HARMLESS).reply(RESPONSE)) for i in range(2)]
    capture = timed((0, before), (20 * SECOND, turns[0] + turns[1]))
    assert weir(RULE, capture, inline=True).forwarded == frames_of(before, *turns[:forbidden])


def test_met_in_the_middle_the_ports_tell_who_the_server_is(weir):
    talk = Conversation(server_port=873).reply(b"the marker").send(b"the marker")
    assert weir(MARKER, talk.frames, inline=True).forwarded == talk.frames[:2]


@pytest.mark.parametrize("ports", [(40000, 50000), (80, 9000), (2000, 40000)])
@pytest.mark.parametrize("server_first", [False, True])
def test_while_they_do_not_a_drop_rule_holds_both_ways(weir, ports, server_first):
    talk = Conversation(client_port=ports[0], server_port=ports[1])
    if server_first:
        talk.reply(b"hello")
    talk.send(b"the marker", 5)
    run = weir(MARKER, talk.frames, inline=True)
    assert run.forwarded == talk.frames[:-2]
    assert [event["src_port"] for event in run.alerts] == [ports[0]]


def test_content_settles_the_direction(weir):
    answer = b"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nthe marker"
    talk = Conversation(server_port=50000).reply(answer).send(HARMLESS).reply(answer)
    assert weir(MARKER, talk.frames, inline=True).forwarded == talk.frames


def test_a_resend_from_before_weir_started_is_inspected(weir):
    talk = Conversation()
    first, second = talk.segment(FORBIDDEN), talk.segment(HARMLESS)
    assert weir(RULE, map(ethernet, [second, first]), inline=True).forwarded == [ethernet(second)]


def test_bytes_that_wait_to_the_end_of_a_reversed_flow_are_inspected(weir):
    talk = Conversation(server_port=50000).acknowledge(to_server=False)
    talk.segment(b"lost")
    talk.add(talk.segment(FORBIDDEN))
    assert weir(RULE, talk.frames).sids == [1]


def urgent(talk, before, byte, after):
    flags = Flag.ACK | Flag.URG
    return talk.add(talk.segment(before + byte + after, flags=flags, urgent=len(before) + 1))


@pytest.mark.parametrize(("byte", "after"), [(b"b", b"idden"), (b"!", b"bidden")])
def test_both_readings_of_urgent_data_are_parsed(weir, byte, after):
    talk = Conversation().open().send(HARMLESS).reply(RESPONSE).send(b"GET /f")
    urgent(talk, b"or", byte, after).send(b" HTTP/1.1\r\n\r\n")
    run = weir(RULE, talk.frames, inline=True)
    assert run.sids == [1]
    assert run.forwarded == talk.frames[:-2]


def test_harmless_urgent_data_passes_as_it_came_and_alerts_once(weir):
    talk = Conversation(server_port=1521).open().send(b"x" * 20_000)
    for _ in range(3):
        urgent(talk, b"", b"!", b"").send(b"notable")
    rules = MARKER + RULE.replace("sid:1", "sid:2") + 'alert tcp any any -> any any (content:"notable"; sid:3;)'
    run = weir(rules, talk.frames, inline=True)
    assert run.forwarded == talk.frames and run.sids == [3, 3, 3]


def test_an_urgent_pointer_may_come_before_its_byte(weir):
    talk = Conversation(server_port=9000).open()
    talk.add(talk.segment(b"the", flags=Flag.ACK | Flag.URG, urgent=7)).send(b" ma?rker")
    assert weir(MARKER, talk.frames, inline=True).forwarded == talk.frames[:-2]


def test_a_resend_cannot_make_a_forwarded_byte_urgent(weir):
    talk = Conversation(server_port=9000).open()
    talk.add(talk.segment(b"the ma?rker", advance=False))
    assert weir(MARKER, urgent(talk, b"the ma", b"?", b"rker").frames, inline=True).forwarded == talk.frames[:-1]


def test_urgent_bytes_that_a_receiver_may_read_in_a_mixed_way_block(weir):
    talk = urgent(Conversation(server_port=9000).open(), b"the ", b"m", b"a")
    assert weir(MARKER, urgent(talk, b"r", b"?", b"ker").frames, inline=True).forwarded == talk.frames[:-1]


ALLOWED = 'pass tls any any -> any any (tls.sni; content:"ok.example"; sid:1;)\n'


@pytest.mark.parametrize(
    "default",
    [
        "drop tls any any -> any any (sid:2;)",
        "drop tls any any -> any any (flow:established,to_server; sid:2;)",
        "drop tcp any any -> any any (app-layer-protocol:tls; sid:2;)",
    ],
)
@pytest.mark.parametrize("name", ["ok.example", "no.example"])
def test_a_default_drop_waits_for_the_whole_hello(weir, default, name):
    hello = client_hello(name)
    talk = Conversation(server_port=443).open().send(hello[:30]).send(hello[30:])
    run = weir(ALLOWED + default, talk.frames, inline=True)
    assert (run.forwarded, run.sids) == ((talk.frames, []) if name == "ok.example" else (talk.frames[:-2], [2]))


def test_a_pass_rule_for_one_direction_leaves_the_other_to_the_rules(weir):
    rules = (
        "pass http any any -> any any (flow:to_server; sid:2;)\n"
        'drop http any any -> any any (file.data; content:"ok"; sid:3;)\n' + RULE
    )
    assert weir(rules, Conversation().open().send(FORBIDDEN).reply(RESPONSE).frames, inline=True).sids == [3]


def test_a_pass_rule_logs_only_with_the_alert_keyword(weir):
    frames = Conversation(server_port=443).open().send(client_hello("ok.example")).frames
    assert weir(ALLOWED, frames, inline=True).sids == []
    [event] = weir(ALLOWED.replace("(", "(alert; "), frames, inline=True).alerts
    assert event["alert"]["action"] == "allowed"


@pytest.mark.parametrize("reader", ['content:"bad";', 'http.uri; content:"bad";', ""])
@pytest.mark.parametrize("setter", ['content:"key";', 'http.uri; content:"key";', 'http.host; content:"key";'])
def test_a_drop_rule_sees_a_flowbit_that_the_same_packet_sets(weir, setter, reader):
    rules = (
        f"alert tcp any any -> any any ({setter} flowbits:set,b; flowbits:noalert; sid:1;)\n"
        f"drop tcp any any -> any any (flowbits:isset,b; {reader} sid:2;)\n"
    )
    talk = Conversation().open().send(b"GET /key/bad HTTP/1.1\r\nHost: key\r\n\r\n")
    assert talk.frames[3] not in weir(rules, talk.frames, inline=True).forwarded


def test_an_unrelated_flowbit_hides_no_earlier_turn(weir):
    rules = (
        'alert tcp any any -> any any (content:"key"; flowbits:set,b; flowbits:noalert; sid:1;)\n'
        'drop tcp any any -> any any (flowbits:isnotset,c; content:"first"; content:"second"; sid:2;)\n'
    )
    talk = Conversation(server_port=9000).open().send(b"first").reply(b"ok").send(b"key").send(b"second")
    assert weir(rules, talk.frames, inline=True).forwarded == talk.frames[:-2]


@pytest.mark.parametrize("buffer", ["", "http.request_body;"])
@pytest.mark.parametrize("reader", ['content:"b";', 'pcre:"/b[a-c]d/";'])
def test_a_drop_rule_sees_a_flowbit_from_a_match_that_began_earlier(weir, buffer, reader):
    rules = (
        f'alert tcp any any -> any any ({buffer} content:"qZx7-rare-Kw"; content:"end"; flowbits:set,k; sid:1;)\n'
        f"drop tcp any any -> any any (flowbits:isset,k; {buffer} {reader} sid:2;)\n"
    )
    talk = Conversation().open().send(b"POST / HTTP/1.1\r\nContent-Length: 99\r\n\r\nqZx7-rare-Kw").send(b"end bad")
    run = weir(rules, talk.frames, inline=True)
    assert (run.sids, run.forwarded) == ([1, 2], talk.frames[:-2])
