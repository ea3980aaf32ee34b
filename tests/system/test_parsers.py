"""Drop rules hold, and honest traffic passes, whatever the sizes and codings of its messages."""

import gzip
import zlib

import pytest

from traffic import Conversation, Flag, ethernet, udp

MARKER = b"TEST-MARKER"
SURICATA_BODIES = ["file.data", "http.request_body"]
SNORT_BODIES = ["file_data", "http_client_body", "http_raw_body"]


def suricata(buffer: str, content: str, sid: int) -> str:
    return f'drop http any any -> any any (msg:"m"; {buffer}; content:"{content}"; sid:{sid};)\n'


def snort(buffer: str, content: str, sid: int) -> str:
    return f'drop tcp any any -> any any (msg:"m"; service:http; {buffer}; content:"{content}",nocase; sid:{sid};)\n'


@pytest.mark.parametrize("chosen", SURICATA_BODIES + SNORT_BODIES)
def test_every_body_buffer_is_inspected_beside_the_others(weir, chosen):
    def rules(make, buffers, first):
        return "".join(
            make(buffer, MARKER.decode() if buffer == chosen else "absent", sid)
            for sid, buffer in enumerate(buffers, first)
        )

    talk = Conversation().open().send(b"POST / HTTP/1.1\r\nContent-Length: 99\r\n\r\nsome text").send(MARKER)
    others = weir.file("snort.rules", rules(snort, SNORT_BODIES, 3))
    run = weir(rules(suricata, SURICATA_BODIES, 1), talk.frames, "-S", others, inline=True)
    assert run.sids == [1 + (SURICATA_BODIES + SNORT_BODIES).index(chosen)]
    assert not any(MARKER in frame for frame in run.forwarded)


def test_each_dialect_sees_its_own_form_of_a_wide_page(weir):
    body = gzip.compress("<p>hi</p>".encode("utf-16"))
    talk = Conversation().open().send(b"GET / HTTP/1.1\r\n\r\n")
    talk.reply(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Encoding: gzip\r\n\r\n" + body)
    others = weir.file("snort.rules", snort("file_data", "h|00|i", 3) + snort("file_data", "<p>hi", 4))
    run = weir(suricata("file.data", "h|00|i", 1) + suricata("file.data", "<p>hi", 2), talk.frames, "-S", others)
    assert run.sids == [1, 4]


def test_more_compressed_bodies_than_memory_has_inflaters_for(weir):
    packer = zlib.compressobj(wbits=31)
    start = packer.compress(b"some text " + MARKER[:5]) + packer.flush(zlib.Z_SYNC_FLUSH)
    rest = packer.compress(MARKER[5:]) + packer.flush()
    talks = [Conversation(client_port=port).open().send(b"GET / HTTP/1.1\r\n\r\n") for port in range(2000, 4000)]
    frames = [
        frame
        for talk in talks
        for frame in talk.reply(b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + start).frames
    ]
    ends = [ethernet(talk.segment(rest, to_server=False)) for talk in talks]
    run = weir(suricata("file.data", MARKER.decode(), 1), frames + ends, "--set", "memory=128MiB", inline=True)
    assert run.forwarded == frames
    assert len(run.sids) == len(talks)


def test_a_compressed_body_is_complete_at_the_close(weir):
    talk = Conversation().open().send(b"GET / HTTP/1.1\r\n\r\n")
    talk.reply(b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(b"bad"))
    fin = ethernet(talk.segment(to_server=False, flags=Flag.FIN | Flag.ACK))
    rule = 'drop http any any -> any any (msg:"m"; file.data; content:"bad"; content:!"fine"; sid:1;)'
    run = weir(rule, [*talk.frames, fin], inline=True)
    assert run.sids == [1]
    assert run.forwarded == talk.frames


PROXY_1 = b"PROXY TCP4 192.0.2.7 192.0.2.8 40000 80\r\n"
PROXY_2 = b"\r\n\r\n\0\r\nQUIT\n\x21\x11" + (315).to_bytes(2) + bytes(12) + b"\x04" + (300).to_bytes(2) + bytes(300)
PROXIED_RULES = """
alert http any any -> any any (msg:"m"; http.uri; content:"/marker"; sid:1;)
alert http any any -> any any (msg:"m"; content:"GET /marker"; depth:11; sid:2;)
alert ssh any any -> any any (msg:"m"; flow:to_server; ssh.software; content:"marker"; sid:3;)
alert tcp any any -> any any (msg:"m"; content:"no protocol"; depth:11; sid:4;)
"""


@pytest.mark.parametrize("header", [PROXY_1, PROXY_2, PROXY_2 + PROXY_1], ids=["1", "2", "both"])
@pytest.mark.parametrize(
    ("greeting", "text", "sids"),
    [
        (b"", b"GET /marker HTTP/1.1\r\n\r\n", [1, 2]),
        (b"SSH-2.0-server\r\n", b"SSH-2.0-marker\r\n", [3]),
        (b"", b"no protocol\n", [4]),
    ],
    ids=["http", "ssh", "raw"],
)
def test_a_proxy_header_hides_nothing_however_it_is_cut(weir, header, greeting, text, sids):
    cuts = [1, 1460, [3], [15], [len(header) - 1], [len(header)], [len(header) + 1]]
    frames = []
    for port, cut in enumerate(cuts, 2000):
        talk = Conversation(client_port=port).open()
        frames += (talk.reply(greeting) if greeting else talk).send(header + text, cut).frames
    run = weir(PROXIED_RULES, frames, inline=True)
    assert sorted((alert["alert"]["signature_id"], alert["src_port"]) for alert in run.alerts) == [
        (sid, port) for sid in sids for port in range(2000, 2000 + len(cuts))
    ]


def test_a_datagram_may_have_a_proxy_header(weir):
    query = b"\0\1\1\0\0\1" + bytes(6) + b"\6marker\0\0\1\0\1"
    rule = 'alert dns any any -> any any (msg:"m"; dns.query; content:"marker"; sid:1;)'
    assert weir(rule, [ethernet(udp(PROXY_2 + query))]).sids == [1]
