"""What `uninspected: auto` does with traffic that meets a limit, and what it logs."""

import pytest

from blocking import FORBIDDEN, HARMLESS, RESPONSE, RULE
from traffic import Conversation, ethernet, fragments, pcap, tunnels, udp

LONG_HEAD = b"GET / HTTP/1.1\r\nX: " + b"x" * 70_000 + b"\r\n\r\n"
MARKER = 'drop tcp any any -> any any (content:"the marker"; sid:1;)\n'
BODY_MARKER = 'drop http any any -> any any (file.data; content:"the marker"; sid:1;)\n'


def limits(run):
    return {(event["limit"]["name"], event["limit"]["action"]) for event in run.events if "limit" in event}


def long_visit():
    return Conversation().open().send(LONG_HEAD).reply(RESPONSE).close().frames


def test_a_strange_sender_is_blocked_and_the_limit_is_named(weir):
    frames = long_visit()
    run = weir(RULE, frames, inline=True)
    assert run.forwarded == frames[: len(run.forwarded)] and len(run.forwarded) < 52
    assert limits(run) == {("http.head-size", "blocked")}
    [event] = (event for event in run.events if "limit" in event)
    assert (event["src_port"], event["dest_port"], event["app_proto"]) == (40000, 80, "http")


@pytest.mark.parametrize(
    "rules",
    [
        RULE.replace("drop", "alert"),
        'drop dns any any -> any any (dns.query; content:"no.example"; sid:1;)',
        RULE.replace("-> any any", "-> any 8080"),
        RULE.replace("any any ->", "10.9.9.9 any ->"),
        MARKER,  # it reads raw bytes, which the limit does not hide
    ],
)
def test_it_passes_where_no_drop_rule_could_apply(weir, rules):
    frames = long_visit()
    run = weir(rules, frames, inline=True)
    assert run.forwarded == frames
    assert limits(run) == {("http.head-size", "passed")}


def test_a_rule_that_sets_an_xbit_for_a_drop_rule_counts_as_one(weir):
    rules = (
        'alert http any any -> any any (http.uri; content:"/x"; xbits:set,bad,track ip_src; sid:1;)\n'
        "drop udp any any -> any any (xbits:isset,bad,track ip_src; sid:2;)\n"
    )
    assert limits(weir(rules, long_visit(), inline=True)) == {("http.head-size", "blocked")}


@pytest.mark.parametrize(("setting", "rules", "action"), [("pass", RULE, "passed"), ("drop", "", "blocked")])
def test_the_other_settings_ask_no_rule(weir, setting, rules, action):
    run = weir(rules, long_visit(), "--set", f"uninspected={setting}", inline=True)
    assert limits(run) == {("http.head-size", action)}


def test_a_passive_run_goes_on_inspecting(weir):
    frames = Conversation().open().send(LONG_HEAD).reply(RESPONSE).send(FORBIDDEN).frames
    assert weir(RULE, frames).sids == [1]


def test_limit_events_are_rate_limited_and_say_how_many_were_left_out(weir):
    packet = udp(b"deep")
    for _ in range(17):
        packet = tunnels.vxlan(packet)
    run = weir(MARKER, [ethernet(packet)] * 1500, inline=True)
    events = [event["limit"] for event in run.events if "limit" in event]
    assert not run.forwarded and {event["name"] for event in events} == {"decode.depth"}
    assert len(events) == 10 and events[5]["unlogged"] > 900


def ambiguous_frames():
    talk = Conversation().open()
    talk.add(talk.segment(b"first version", advance=False), talk.segment(b"other version"))
    talk.add(talk.segment(b"before the start", seq=10, advance=False))
    pieces = fragments(udp(bytes(64)), 32)
    rival = fragments(udp(b"x" * 64), 32)
    alone = fragments(udp(bytes(64)), 32, ident=2)[0]
    return talk.frames + [ethernet(packet) for packet in (pieces[0], rival[0], *pieces[1:], alone)]


def test_without_a_drop_rule_nothing_is_dropped_for_being_ambiguous(weir):
    frames = ambiguous_frames()
    assert weir(MARKER.replace("drop", "alert"), frames, inline=True).forwarded == frames
    assert weir(MARKER, frames, inline=True).forwarded == frames[:4]


def test_a_full_flow_table_paces_new_flows(weir):
    first, second = Conversation().open().send(HARMLESS), Conversation(client_port=40001).open().send(FORBIDDEN)
    run = weir(RULE, first.frames + second.frames, "--set", "flow.capacity=1", inline=True)
    assert run.forwarded == first.frames
    assert limits(run) == {("flow.capacity", "paced")}


def test_short_of_memory_flows_are_paced_and_no_marker_passes(weir):
    head = b"HTTP/1.1 200 OK\r\nContent-Length: 9000\r\n\r\n"
    talks = [Conversation(client_port=2000 + i).open().send(HARMLESS) for i in range(4000)]
    frames = [frame for talk in talks for frame in talk.frames]
    for talk in talks:
        frames += map(ethernet, talk.segments(head + b"." * 4000 + b"the m", to_server=False))
    ends = [ethernet(talk.segment(b"arker", to_server=False)) for talk in talks]
    run = weir(
        BODY_MARKER, pcap(frames + ends, step_us=10), "--set", "memory=16mb", "--set", "stream.frames=0", inline=True
    )
    assert not set(ends) & set(run.forwarded)
    assert ("memory", "paced") in limits(run)
    assert run.counters["drop.uninspected"] == 0


@pytest.mark.parametrize("inline", [False, True])
def test_thresholds_count_every_match_of_a_packet(weir, inline):
    rule = RULE.replace("sid:1;", "detection_filter:track by_src, count 599, seconds 60; sid:1;")
    talk = Conversation().open()
    first, *rest = talk.segments(FORBIDDEN * 600)
    run = weir(rule, talk.add(*rest, first).frames, inline=inline)
    assert run.sids == [1] and run.counters["drop.rule"] == 1


def test_a_packet_logs_at_most_256_alerts(weir):
    rules = "".join(f'alert udp any any -> any any (content:"x"; sid:{sid};)\n' for sid in range(1, 301))
    run = weir(rules, [ethernet(udp(b"x"))])
    assert run.sids == list(range(1, 257)) and run.counters["detect.alert_queue_overflow"] == 44


@pytest.mark.parametrize("buffer", ["", "file.data;"])
@pytest.mark.parametrize(
    "options",
    [
        'content:"FIRST"; content:"LAST-OF-ALL"; distance:0; within:200000;',
        'content:"FIRST"; content:"LAST-OF-ALL"; distance:150000;',
        'content:"FIRST"; isdataat:150010,relative;',
        'content:"FIRST"; byte_test:1,=,76,150000,relative;',
        r'content:"FIRST"; pcre:"/^\.{60000}\.{60000}\.{30000}LAST/R";',
    ],
)
def test_a_span_that_a_rule_states_is_not_cut_to_the_window(weir, options, buffer):
    body = b"FIRST" + b"." * 150_000 + b"LAST-OF-ALL"
    head = b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n"
    talk = Conversation().open().send(HARMLESS)
    for at in range(0, len(head + body), 14600):
        talk.reply((head + body)[at : at + 14600])
    run = weir(f"drop tcp any any -> any any ({buffer} {options} sid:1;)", talk.frames, inline=True)
    assert run.sids == [1] and run.forwarded == talk.frames[:-2]
