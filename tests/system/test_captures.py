"""Capture files in, and forwarded frames out."""

import pytest

from traffic import Conversation, LinkType, Record, ethernet, fragments, links, pcap, pcapng, tunnels, udp

RULE = 'drop tcp any any -> any any (msg:"m"; flow:established; content:"attack"; sid:1;)'
DATAGRAM_RULE = 'drop udp any any -> any any (msg:"m"; content:"attack"; sid:1;)'


def attack(**fields):
    return Conversation(server_port=9, **fields).open().send(b"an attack", size=5)


@pytest.mark.parametrize("link", LinkType)
def test_every_link_type(weir, link):
    frames = [links.frame(link, packet) for packet in attack().packets]
    assert weir(RULE, pcap(frames, link)).sids == [1]


def test_pcapng_with_mixed_link_types(weir):
    kinds = list(LinkType)
    packets = Conversation(server_port=9).open().send(b"once more, an attack", size=1).packets
    records = [Record(links.frame(link, packet), link=link) for link, packet in zip(kinds * 9, packets, strict=False)]
    run = weir(RULE, pcapng(records[:9]) + pcapng(records[9:]), "ip")
    assert run.sids == [1]
    assert run.counters["decoder.ipv4"] == len(packets)


def test_an_unknown_link_type_is_named(weir):
    radio = 105
    assert "802.11" in weir(RULE, pcap([bytes(60)], radio), status=1).output
    run = weir(RULE, pcapng([Record(bytes(60), link=radio), *attack().frames]))
    assert run.sids == [1] and "skipped 1 packets" in run.output


@pytest.mark.parametrize("write", [pcap, pcapng])
def test_standard_input(weir, write):
    assert weir.command("-r", "-", "-S", weir.file("a.rules", RULE), stdin=write(attack().frames)).sids == [1]


@pytest.mark.parametrize("write", [pcap, pcapng])
@pytest.mark.parametrize("missing", [1, 40, 64])
def test_a_cut_off_capture_gives_its_alerts_and_says_so(weir, write, missing):
    frames = attack().frames
    run = weir(RULE, write(frames)[:-missing])
    assert run.sids == [1]
    assert f"cut off or damaged after {len(frames) - 1} packets" in run.output


@pytest.mark.parametrize("content", [b"", b"\n", b"not a capture at all, but text", b"\n\r\r\n" + bytes(40)])
def test_a_file_that_is_no_capture(weir, content):
    assert "is not a pcap or pcapng capture" in weir(RULE, content, status=1).output


def test_a_missing_capture_and_an_empty_one(weir):
    assert "cannot read a.pcap" in weir.command("-r", "a.pcap", "-S", weir.file("a.rules", RULE), status=1).output
    run = weir(RULE, [], inline=True)
    assert run.events == [] and run.forwarded == []


def test_a_folder_is_read_in_order_as_one_capture(weir):
    frames = attack().frames
    weir.file("dumps/dump9", pcap(frames[:4]))
    weir.file("dumps/dump10", pcapng(frames[4:]))
    flags = ["-r", weir.folder / "dumps", "-S", weir.file("a.rules", RULE), "--simulate-ips", "-w", "forwarded.pcap"]
    run = weir.command(*flags)
    assert run.sids == [1] and run.forwarded == frames[:4]

    weir.file("dumps/a-note", "what these are")
    run = weir.command(*flags, status=1)
    assert run.sids == [1] and "a-note is not a pcap" in run.output


def test_frames_leave_byte_for_byte_and_in_order(weir):
    macs = bytes(range(12))
    frames = (
        [
            ethernet(udp(b"tagged"), vlans=[10]),
            ethernet(udp(b"twice"), vlans=[10, 20], outer_type=0x88A8),
            macs + b"\x08\x06" + bytes(46),  # ARP
            ethernet(tunnels.vxlan(udp(b"tunnelled"))),
            macs + b"\x88\x09" + bytes(110),  # LACP
            *map(ethernet, reversed(fragments(udp(bytes(range(256)) * 40), 4000))),
            macs + b"\x88\xb5" + bytes(range(256)) * 1023,
            macs[:5],
            b"",
            ethernet(udp(b"padded")) + bytes(12),
        ]
        * 9
    )
    assert weir(DATAGRAM_RULE, frames, inline=True).forwarded == frames


@pytest.mark.parametrize("size", [2000, 2048, 9000, 65000])
@pytest.mark.parametrize("wrap", [bytes, tunnels.gre])
def test_a_match_at_the_end_of_a_long_frame(weir, size, wrap):
    """The first half of the match has to outlive the chain of buffers that brought it."""
    talk = Conversation(server_port=9).open().send(b"x" * size + b"att", size=size + 3)
    other = ethernet(udp(b"y" * size))
    harmless = [*(ethernet(wrap(packet)) for packet in talk.packets), other]
    last = ethernet(wrap(talk.segment(b"ack")))
    run = weir(
        RULE + "\n" + DATAGRAM_RULE.replace("sid:1", "sid:2"),
        [*harmless, last, ethernet(wrap(udp(b"z" * size + b"attack")))],
        inline=True,
    )
    assert run.sids == [1, 2]
    assert run.forwarded == harmless


@pytest.mark.parametrize("wrap", [bytes, tunnels.gre])
def test_a_long_frame_is_rewritten_with_good_checksums(weir, wrap):
    rule = 'alert udp any any -> any any (content:"attack"; replace:"friend"; sid:1;)'
    before, after = (ethernet(wrap(udp(b"x" * 5000 + word))) for word in (b"attack", b"friend"))
    assert weir(rule, [before], inline=True).forwarded == [after]


def test_long_fragments_cannot_drain_the_pool(weir):
    unfinished = [ethernet(fragments(udp(bytes(61000)), 60000, ident=ident)[0]) for ident in range(400)]
    run = weir(RULE, unfinished + attack().frames, inline=True)
    assert run.sids == [1]
    assert run.forwarded == attack().frames[:4]
