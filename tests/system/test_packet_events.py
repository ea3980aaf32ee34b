"""Decoder and stream events, in rules, counters and anomaly records."""

import random
import struct

import pytest

from traffic import CLIENT6, SERVER6, Conversation, Flag, ethernet, fragments, udp
from traffic.packets import fragment, ip, tcp

V6 = (CLIENT6, SERVER6)
MACS = bytes(12)
DATAGRAM = udp(b"some bytes")
TIMESTAMP = b"\x08\x0a%b" + bytes(4)
COUNTING = ("--set", "decode.events=yes", "--set", "stream.events=yes")
ANOMALY_LOG = """%YAML 1.1
---
outputs:
  - eve-log: {enabled: yes, filename: eve.json, types: [{anomaly: {types: {decode: yes, stream: yes}}}]}
"""


def changed(packet, at, value):
    return packet[:at] + bytes([value]) + packet[at + 1 :]


def raised(weir, frames, *flags, **options):
    """The events that were counted, by their names in rules."""
    counters = weir("", frames, "-k", "none", *COUNTING, *flags, **options).counters
    listed = weir.command("--list-counters").output.splitlines()
    names = [line.split()[0] for line in listed if line.endswith("(events)")]
    events = (name for name in names if name.startswith(("decoder.event.", "stream.")) and counters[name])
    return {name.removeprefix("decoder.event.").removeprefix("stream.") for name in events}


FRAMES = {
    "ethernet.pkt_too_small": bytes(13),
    "ethernet.unknown_ethertype": MACS + b"\x88\xcc" + bytes(50),
    "vlan.header_too_small": MACS + b"\x81\x00\x00",
    "vlan.too_many_layers": MACS + b"\x81\x00\x00\x01" * 4 + b"\x08\x00" + DATAGRAM,
    "mpls.bad_label_implicit_null": MACS + b"\x88\x47\x00\x00\x31\x40" + DATAGRAM,
    "nsh.reserved_type": MACS + b"\x89\x4f\x00\x02\x00\x01" + bytes(4) + DATAGRAM,
    "pppoe.wrong_code": MACS + b"\x88\x63\x11\x01" + bytes(4),
    "ppp.wrong_type": MACS + b"\x88\x64\x11\x00\x00\x01\x00\x04\x12\x34" + bytes(2),
    "arp.unsupported_opcode": MACS + b"\x08\x06\x00\x01\x08\x00\x06\x04\x00\x09" + bytes(20),
    "ipv4.pkt_too_small": ethernet(DATAGRAM)[:33],
    "ipv4.hlen_too_small": ethernet(changed(DATAGRAM, 0, 0x44)),
    "ipv4.trunc_pkt": ethernet(DATAGRAM[:-1]),
    "ipv4.opt_duplicate": ethernet(ip(253, b"", options=b"\x94\x04\x00\x00" * 2)),
    "ipv4.opt_malformed": ethernet(ip(253, b"", options=b"\x07\x07\x05" + bytes(5))),
    "ipv4.icmpv6": ethernet(ip(58, bytes(8))),
    "ipv4.frag_pkt_too_large": ethernet(fragment(DATAGRAM, 65528, bytes(16), more=False)),
    "ipv6.trunc_exthdr": ethernet(ip(60, b"\x11\x01" + bytes(6), *V6)),
    "ipv6.rh_type_0": ethernet(ip(59, b"", *V6, extensions=[43])),
    "ipv6.exthdr_useless_fh": ethernet(ip(59, b"", *V6, extensions=[44])),
    "ipv6.hopopts_only_padding": ethernet(ip(59, b"", *V6, extensions=[0])),
    "ipv6.ipv4_in_ipv6_too_small": ethernet(ip(4, DATAGRAM[:10], *V6)),
    "tcp.pkt_too_small": ethernet(ip(6, bytes(19))),
    "tcp.opt_duplicate": ethernet(tcp(flags=Flag.SYN, options=b"\x02\x04\x05\xb4" * 2)),
    "tcp.opt_invalid_len": ethernet(tcp(flags=Flag.SYN, options=b"\x03\x04\x00\x00")),
    "udp.len_invalid": ethernet(changed(DATAGRAM, 25, 7)),
    "sctp.pkt_too_small": ethernet(ip(132, bytes(11))),
    "icmpv4.unknown_code": ethernet(ip(1, b"\x08\x01" + bytes(6))),
    "icmpv4.ipv4_unknown_ver": ethernet(ip(1, b"\x03\x01" + bytes(34))),
    "icmpv6.experimentation_type": ethernet(ip(58, b"\xc8" + bytes(7), *V6)),
    "icmpv6.mld_message_with_invalid_hl": ethernet(ip(58, b"\x82" + bytes(23), *V6)),
    "gre.version1_no_key": ethernet(ip(47, b"\x00\x01\x88\x0b")),
    "icmpv4.unknown_type": ethernet(ip(47, b"\x00\x00\x08\x00" + ip(1, b"\x4d" + bytes(7)))),
}


def test_each_odd_frame_fires_its_own_rule_and_no_other(weir):
    names = list(FRAMES)
    rules = "".join(
        f"alert pkthdr any any -> any any (decode-event:{name}; sid:{sid};)\n" for sid, name in enumerate(names, 1)
    )
    run = weir(rules, FRAMES.values(), "--set", "output.fast=yes")
    assert [names[alert["alert"]["signature_id"] - 1] for alert in run.alerts] == names
    assert all(run.counters[f"decoder.event.{name}"] == 1 for name in names)


@pytest.mark.parametrize("action", ["drop", "reject"])
def test_a_drop_rule_drops_even_frames_that_are_not_ip(weir, action):
    rules = "".join(
        f"{action} pkthdr any any -> any any (engine-event:decoder.{name}; sid:{sid};)\n"
        for sid, name in enumerate(FRAMES, 1)
    )
    assert weir(rules, [*FRAMES.values(), ethernet(DATAGRAM)], inline=True).forwarded == [ethernet(DATAGRAM)]


def test_nothing_is_counted_unless_something_asks(weir):
    counters = weir("", FRAMES.values()).counters
    assert not any(count for name, count in counters.items() if name.startswith("decoder.event."))


def test_the_rest_of_the_rule_must_fit_too(weir):
    options = ['content:"odd";', 'content:"even";', "ttl:64;", "ttl:1;", "decode-event:ipv4.opt_pad_required;"]
    rules = "".join(
        f"alert icmp any any -> any any (decode-event:icmpv4.unknown_code; {option} sid:{sid};)\n"
        for sid, option in enumerate(options, 1)
    )
    rules += "alert udp any any -> any any (decode-event:icmpv4.unknown_code; sid:9;)\n"
    assert weir(rules, [ethernet(ip(1, b"\x08\x01" + bytes(6) + b"odd"))], "-k", "none").sids == [1, 3]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("decode-event:ipv4.odd;", "is no event"),
        ("stream-event:ipv4.trunc_pkt;", "is no event"),
        ('stream-event:fin_syn; http.uri; content:"a";', "one packet"),
    ],
)
def test_a_rule_that_could_never_fire_is_refused(weir, options, cause):
    assert cause in weir(f"alert tcp any any -> any any ({options} sid:1;)", [], status=1).output


@pytest.mark.parametrize("ends", [(), V6], ids=["ipv4", "ipv6"])
def test_fragments_raise_an_event_only_if_they_overlap(weir, ends):
    first, *rest = map(ethernet, fragments(udp(bytes(100), *ends), 32))
    assert raised(weir, [first, *rest]) == set()
    assert raised(weir, [first, first, *rest]) == {f"ipv{6 if ends else 4}.frag_overlap"}


def test_too_many_layers(weir):
    frames = [ethernet(ip(4, ip(4, DATAGRAM)))]
    assert raised(weir, frames, "--set", "decode.depth=2") == set()
    assert raised(weir, frames, "--set", "decode.depth=1") == {"too_many_layers"}


def test_damaged_frames_are_audited_within_their_bounds(weir):
    """The sanitizers do most of this test's checking."""
    chance, frames = random.Random(1), []
    for frame in FRAMES.values():
        frames += [frame[:size] for size in range(1, len(frame))]
        frames += [changed(frame, chance.randrange(len(frame)), chance.randrange(256)) for _ in range(200)]
    assert len(raised(weir, frames, inline=True)) > 2 * len(FRAMES)


def opened():
    return Conversation().open().send(b"question").reply(b"answer")


def after(talk, data=b"", **fields):
    return talk.add(talk.segment(data, advance=False, **fields))


def syn_sent():
    talk = Conversation()
    return talk.add(talk.segment(flags=Flag.SYN))


def syn_received():
    talk = syn_sent()
    return talk.add(talk.segment(to_server=False, flags=Flag.SYN | Flag.ACK))


def half_closed(*, to_server):
    talk = opened()
    return talk.add(talk.segment(flags=Flag.FIN | Flag.ACK, to_server=to_server))


def going_back_in_time(**fields):
    talk, late, early = Conversation(), TIMESTAMP % struct.pack("!I", 900), TIMESTAMP % struct.pack("!I", 800)
    talk.add(talk.segment(flags=Flag.SYN, options=late))
    talk.add(talk.segment(to_server=False, flags=Flag.SYN | Flag.ACK, options=late), talk.segment(options=late))
    return after(talk, options=early, **fields)


def with_a_gap():
    talk = opened()
    talk.segment(b"lost")
    return talk.send(b"seen")


FAR = 1_000_000
CONVERSATIONS = [
    (opened().close(), set()),
    (after(opened(), seq=1008), set()),  # a keep-alive
    (after(opened(), flags=Flag.RST | Flag.ACK), set()),
    (Conversation().send(b"met in the middle").reply(b"answer"), set()),
    (after(Conversation(), flags=Flag.FIN | Flag.ACK), {"fin_but_no_session"}),
    (after(Conversation(), flags=Flag.RST), {"rst_but_no_session"}),
    (after(Conversation(), flags=Flag.SYN, ack=7), {"pkt_broken_ack"}),
    (after(syn_sent(), to_server=False, flags=Flag.SYN | Flag.ACK, ack=7), {"3whs_synack_with_wrong_ack"}),
    (Conversation().add(*(tcp(flags=Flag.SYN, seq=seq) for seq in range(12))), {"3whs_syn_flood"}),
    (after(syn_received(), ack=7), {"3whs_right_seq_wrong_ack_evasion"}),
    (after(syn_received(), seq=7, ack=7), {"3whs_wrong_seq_wrong_ack"}),
    (after(opened(), flags=Flag.SYN, seq=1000), {"est_syn_resend"}),
    (after(opened(), flags=Flag.SYN, seq=7), {"est_syn_resend_diff_seq"}),
    (after(opened(), ack=FAR), {"est_invalid_ack", "pkt_invalid_ack"}),
    (after(opened(), b"far", seq=FAR), {"est_packet_out_of_window"}),
    (after(opened(), b"ques", seq=1001), {"est_pkt_before_last_ack", "pkt_spurious_retransmission"}),
    (after(opened(), seq=1100, ack=5100, window=1), {"pkt_bad_window_update"}),
    (after(after(opened(), b"one"), b"two"), {"reassembly_overlap_different_data"}),
    (with_a_gap(), {"reassembly_seq_gap"}),
    (going_back_in_time(), {"pkt_invalid_timestamp"}),
    (going_back_in_time(flags=Flag.RST | Flag.ACK), {"pkt_invalid_timestamp"}),
    (after(opened(), flags=Flag.FIN | Flag.ACK, seq=FAR), {"fin_out_of_window"}),
    (after(half_closed(to_server=True), to_server=False, ack=FAR), {"closewait_invalid_ack", "pkt_invalid_ack"}),
    (after(half_closed(to_server=False), seq=FAR), {"fin1_ack_wrong_seq"}),
    (after(half_closed(to_server=False), flags=Flag.SYN, seq=1000), {"shutdown_syn_resend"}),
    (after(after(opened(), flags=Flag.RST | Flag.ACK), b"more"), {"suspected_rst_inject"}),
]


@pytest.mark.parametrize(
    ("talk", "events"), CONVERSATIONS, ids=[min(events, default="none") for _, events in CONVERSATIONS]
)
def test_a_connection_raises_its_stream_events(weir, talk, events):
    assert raised(weir, talk.frames) == events


def test_data_before_the_handshake_ends_is_an_event_only_inline(weir):
    rule = "drop tcp any any -> any any (flow:to_client; stream-event:3whs_ack_data_inject; sid:1;)"
    talk = after(syn_received(), b"injected", to_server=False)
    assert weir(rule, talk.frames).sids == []
    assert weir(rule, talk.frames, inline=True).forwarded == talk.frames[:-1]
    honest = opened().close().frames
    assert weir(rule, honest, inline=True).forwarded == honest


def test_rules_can_count_events_in_a_flowint(weir):
    rules = (
        "alert tcp any any -> any any (stream-event:est_pkt_before_last_ack; flowint:resends,+,1; noalert; sid:1;)\n"
        "alert tcp any any -> any any (flowbits:isnotset,told; flowint:resends,>=,3; flowbits:set,told; sid:2;)\n"
    )
    for resends, sids in ((2, []), (3, [2])):
        talk = opened()
        talk.add(*[talk.segment(b"ques", seq=1001, advance=False)] * resends).close()
        assert weir(rules, talk.frames).sids == sids


def test_the_anomaly_log_names_each_event(weir):
    frames = [FRAMES["ipv4.trunc_pkt"], *after(opened(), flags=Flag.SYN, seq=1000).frames]
    run = weir("", frames, "-c", weir.file("suricata.yaml", ANOMALY_LOG))
    assert [event["anomaly"] for event in run.events] == [
        {"type": "decode", "event": "decoder.ipv4.trunc_pkt"},
        {"type": "stream", "event": "stream.est_syn_resend"},
    ]
