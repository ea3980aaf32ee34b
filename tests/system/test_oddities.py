"""Ordinary traffic that is not a textbook connection is inspected, and never dropped for that."""

import ssl

import pytest

from blocking import BEFORE_MATCH, FORBIDDEN, HARMLESS, RESPONSE, RULE, SEGMENT, visit
from traffic import Conversation, Flag, ethernet, pcap

HANDSHAKE = 3
TCP_CHECKSUM = slice(50, 52)  # in an untagged IPv4 frame


def is_from_client(packet):
    return packet[20:22] == Conversation().client_port.to_bytes(2)


def from_the_middle(request):
    return visit(request).frames[HANDSHAKE:]


def one_direction(request):
    return [ethernet(packet) for packet in visit(request).packets if is_from_client(packet)]


def a_vlan_each_way(request):
    return [ethernet(packet, vlans=[10 if is_from_client(packet) else 20]) for packet in visit(request).packets]


def padded(request):
    talk = Conversation().open().send(request, 2).reply(RESPONSE).close()
    return [frame.ljust(60, b"\xaa") for frame in talk.frames]


def fast_open(request):
    return Conversation().open(request[:SEGMENT]).send(request[SEGMENT:]).reply(RESPONSE).close().frames


def reused_ports(request):
    return visit(HARMLESS).frames + visit(request, client_seq=900_000, server_seq=70).frames


def after_a_gap(request):
    talk = Conversation().open().send(HARMLESS).reply(RESPONSE)
    talk.segments(HARMLESS)
    return talk.acknowledge(to_server=False).reply(RESPONSE).send(request).reply(RESPONSE).close().frames


def in_a_jumbo_frame(request):
    upload = b"POST / HTTP/1.1\r\nHost: www.example\r\nContent-Length: 8800\r\n\r\n" + bytes(8800)
    return Conversation().open().send(upload + request, 9000).reply(RESPONSE * 2).close().frames


@pytest.mark.parametrize(
    "oddity",
    [from_the_middle, one_direction, a_vlan_each_way, padded, fast_open, reused_ports, after_a_gap, in_a_jumbo_frame],
)
def test_the_harmless_passes_and_the_forbidden_is_blocked(weir, oddity):
    run = weir(RULE, oddity(HARMLESS), inline=True)
    assert (run.sids, run.forwarded) == ([], oddity(HARMLESS))

    frames = oddity(FORBIDDEN)
    run = weir(RULE, frames, inline=True)
    assert [event["alert"]["action"] for event in run.alerts] == ["blocked"]
    assert run.forwarded == frames[: len(run.forwarded)] != frames
    assert not any(b"dden" in frame for frame in run.forwarded)
    assert weir(RULE, frames).sids == [1]


def test_a_short_snap_length_leaves_what_was_captured_inspected(weir):
    long_request = HARMLESS[:-2] + b"Cookie: " + b"c" * 500 + b"\r\n\r\n"
    talk = Conversation().open().send(long_request).reply(RESPONSE).send(FORBIDDEN).reply(RESPONSE).close()
    rules = RULE + 'alert tcp any any -> any any (content:"/permitted"; sid:2;)\n'
    assert weir(rules, pcap(talk.frames, snap=128)).sids == [1, 2]


def with_checksum(frame, value):
    return frame[: TCP_CHECKSUM.start] + value.to_bytes(2) + frame[TCP_CHECKSUM.stop :]


def pseudo_header_sum(frame):
    return (int.from_bytes(frame[26:34]) + 6 + len(frame[34:])) % 0xFFFF


@pytest.mark.parametrize("unfinished", [lambda frame: 0, pseudo_header_sum], ids=["zero", "pseudo-header"])
def test_checksums_of_an_offloading_host_are_accepted_and_finished(weir, unfinished):
    frames = visit(FORBIDDEN).frames
    offloaded = [with_checksum(frame, unfinished(frame)) for frame in frames]
    assert weir(RULE, offloaded).sids == [1]
    run = weir(RULE, offloaded, inline=True)
    assert (run.sids, run.forwarded) == ([1], frames[:BEFORE_MATCH])


def test_many_wrong_checksums_are_named_with_their_cure(weir):
    frames = [with_checksum(frame, 0xBAAD) for frame in visit(FORBIDDEN).frames]
    run = weir(RULE, frames)
    assert "checksum" in run.output and "-k none" in run.output
    assert weir(RULE, frames, "-k", "none").sids == [1]


def test_a_segment_with_a_wrong_checksum_cannot_stand_in_for_the_real_one(weir):
    talk = Conversation().open().send(FORBIDDEN[:SEGMENT])
    talk.add(talk.segment(HARMLESS[SEGMENT:], flags=Flag.PSH | Flag.ACK, advance=False, bad_checksum=True))
    before = talk.frames
    run = weir(RULE, talk.send(FORBIDDEN[SEGMENT:]).frames, inline=True)
    assert (run.sids, run.forwarded) == ([1], before)


def client_hello(name):
    outgoing = ssl.MemoryBIO()
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name)
    with pytest.raises(ssl.SSLWantReadError):
        client.do_handshake()
    return outgoing.read()


@pytest.mark.parametrize(("name", "sids", "lost"), [("allowed.example", [], 0), ("other.example", [2], 2)])
def test_an_allow_list_waits_for_a_name_in_the_second_segment(weir, name, sids, lost):
    rules = (
        'pass tls any any -> any any (tls.sni; content:"allowed.example"; sid:1;)\n'
        'drop tls any any -> any any (flow:to_server; tls.sni; content:"."; sid:2;)\n'
    )
    hello = client_hello(name)
    frames = Conversation(server_port=443).open().send(hello, [hello.index(name.encode()) - 20]).frames
    run = weir(rules, frames, inline=True)
    assert (run.sids, run.forwarded) == (sids, frames[: len(frames) - lost])
