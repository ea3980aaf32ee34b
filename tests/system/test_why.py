"""Why a flow was blocked, and evidence that fires the same rule."""

import gzip
import json
from random import Random

import pytest

from traffic import CLIENT, CLIENT6, SERVER6, Conversation, ethernet, icmp, udp

FILLER = bytes(Random(1).choices(b"abcdefgh \n", k=200_000))
GET = b"GET /page HTTP/1.1\r\nHost: example.com\r\n\r\n"
BODY_RULE = 'drop http any any -> any any (file.data; content:"<mark>"; sid:1;)'
BIT_RULES = (
    'alert http any any -> any any (http.uri; content:"/page"; flowbits:set,a; noalert; sid:2;)\n'
    + BODY_RULE.replace("sid", "flowbits:isset,a; sid")
)


def answer(body, coding=b""):
    return b"HTTP/1.1 200 OK\r\n%sContent-Length: %d\r\n\r\n" % (coding, len(body)) + body


def download(body, coding=b"", **ends):
    return Conversation(**ends).open().send(GET).reply(answer(body, coding)).frames


def why(weir, rules, frames, *flags):
    run = weir(rules, frames, "--why", "any", "--evidence", "evidence.pcap", "--json", *flags, inline=True)
    found = json.loads(next(line for line in run.output.splitlines() if line.startswith("{")))
    return found["blocks"], (run.folder / "evidence.pcap").read_bytes()


CASES = {
    "many segments": (
        'drop tcp any any -> any any (content:"first"; content:"last"; distance:0; sid:1;)',
        Conversation().open().send(FILLER + b"first" + FILLER[:2000] + b"last", size=100).frames,
    ),
    "deep in a body": (BODY_RULE, download(FILLER + b"<mark>")),
    "deep in gzip": (BODY_RULE, download(gzip.compress(FILLER + b"<mark>"), b"Content-Encoding: gzip\r\n")),
    "short gzip": (BODY_RULE, download(gzip.compress(b"<mark>" * 9), b"Content-Encoding: gzip\r\n")),
    "raw bytes of a service": (BODY_RULE.replace("file.data;", ""), download(FILLER + b"<mark>")),
    "flowbit": (BIT_RULES, download(FILLER + b"<mark>")),
    "IPv6": (BODY_RULE, download(b"<mark>", client=CLIENT6, server=SERVER6)),
    "SYN": ("drop tcp any any -> any 80 (flags:S; sid:1;)", download(b"")),
    "one packet": ("drop tcp any any -> any any (flow:to_client,established; dsize:41; sid:1;)", download(b"abc")),
    "UDP": ('drop udp any any -> any any (content:"x"; sid:1;)', [ethernet(udp(b"x"))]),
    "ICMP": ("drop icmp any any -> any any (itype:8; sid:1;)", [ethernet(icmp())]),
}


@pytest.mark.parametrize("case", CASES)
def test_evidence_fires_the_same_rule(weir, case):
    rules, frames = CASES[case]
    [block], evidence = why(weir, rules, frames)
    assert (block["rule"]["signature_id"], block["evidence"]) == (1, {"fires": True})
    assert weir(rules, evidence, inline=True).sids == [1]


def test_evidence_says_what_is_missing(weir):
    talk = Conversation().open().send(GET).reply(answer(FILLER))
    talk.send(GET.replace(b"page", b"next")).reply(answer(b"<mark>"))
    [block], evidence = why(weir, BIT_RULES, talk.frames)
    assert not block["evidence"]["fires"] and "flowbit" in block["evidence"]["missing"]
    assert weir(BIT_RULES, evidence, inline=True).sids == []


def test_the_answer_names_the_url_the_rule_and_the_bytes(weir):
    frames = download(b"\x1b[2J<mark>\x9b\x00") + download(b"<mark>", client="192.0.2.1")
    text = weir(BODY_RULE, frames, "--why", CLIENT, inline=True).output
    assert f"tcp {CLIENT}:40000 -> 203.0.113.80:80  example.com/page\n  blocked by sid 1\n    {BODY_RULE}\n" in text
    assert "in file.data: |1b|[2J<mark>|9b 00|\n" in text and "1 of 1 blocked" in text


def test_a_limit_a_feed_and_a_policy_node_are_named(weir):
    weir.file("bad.txt", "example.com\n")
    rule = "drop http any any -> any any (http.host; dataset:isset,bad,type domain,load bad.txt; sid:1;)"
    long_head = Conversation(client_port=40001).open().send(b"GET / HTTP/1.1\r\nA: " + FILLER.replace(b"\n", b""))
    feed, limit = why(weir, rule, download(b"") + long_head.frames)[0]
    assert feed["feeds"] == {"bad": {"entry": "example.com"}}
    assert (limit["reason"], limit["limit"]["name"]) == ("limit", "http.head-size")
    nodes = "[{id: 7, filter: udp, match: drop, mismatch: 8}, {id: 8, rules: default, match: out, mismatch: out}]"
    policy = weir.file("policy.yaml", f"policy: {{initial: [{{id: 7}}], nodes: {nodes}}}")
    [block] = why(weir, rule, [ethernet(udp(b"x"))] * 3, "-c", policy)[0]
    assert (block["reason"], block["policy_node"]) == ("policy", 7)


def test_the_memory_is_bounded_and_keeps_the_latest(weir):
    frames = [ethernet(udp(b"x" * 900, sport=port)) for port in range(2000, 3000)]
    blocks, _ = why(weir, CASES["UDP"][0], frames, "--set", "why.memory=64kb")
    ports = [block["src_port"] for block in blocks]
    assert 30 < len(ports) < 200 and ports == list(range(3000 - len(ports), 3000))
    assert blocks[-1]["evidence"]["fires"] and "why.memory" in blocks[0]["evidence"]["missing"]
