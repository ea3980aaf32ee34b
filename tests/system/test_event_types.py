"""The events that are not alerts, and what alerts say of the message that they are in."""

import json
import shutil
import struct
import subprocess

import pytest

from traffic import CLIENT, SERVER, Conversation, Record, ethernet, fragments, udp

NO_RULE = 'alert udp any any -> any 1 (content:"never"; sid:1;)'
REQUEST = b"GET /a?b HTTP/1.1\r\nHost: example.com\r\nUser-Agent: curl\r\n\r\n"
RESPONSE = b"HTTP/1.1 404 Not Found\r\nContent-Length: 12\r\n\r\n"
EXCHANGE = {
    "http_method": "GET",
    "url": "/a?b",
    "hostname": "example.com",
    "http_user_agent": "curl",
    "protocol": "HTTP/1.1",
    "status": 404,
    "length": 12,
}
QUESTION = b"\x07example\x03com\x00\x00\x01\x00\x01"
QUERY = struct.pack("!6H", 7, 0x0100, 1, 0, 0, 0) + QUESTION
ANSWER = (
    struct.pack("!6H", 7, 0x8180, 1, 2, 0, 0)
    + QUESTION
    + struct.pack("!3HIH", 0xC00C, 5, 1, 60, 6)
    + b"\x03www\xc0\x0c"
    + struct.pack("!3HIH4B", 0xC029, 1, 1, 30, 4, 192, 0, 2, 1)
)
POLICY = """
policy:
  initial: [{id: 4}]
  nodes:
    - {id: 4, rules: default, match: 5, mismatch: 5}
    - {id: 5, filter: "udp port 9", match: drop, mismatch: out}
"""
MAX_WAZUH_FIELDS = 256  # its analysisd.decoder_order_size


def turn_on(*names):
    return [word for name in names for word in ("--set", f"output.{name}" + ("" if "=" in name else "=yes"))]


def of_type(run, kind):
    return [event for event in run.events if event["event_type"] == kind]


def web_visit():
    return Conversation().open().send(REQUEST).reply(RESPONSE).reply(b"a bad ").reply(b"payload"[:6]).close().frames


def lookup():
    return [ethernet(udp(QUERY)), ethernet(udp(ANSWER, SERVER, CLIENT, 53, 40000))]


def vector(width, data):
    return len(data).to_bytes(width, "big") + data


def hello(kind, tail):
    return b"\x16\x03\x03" + vector(2, bytes([kind]) + vector(3, b"\x03\x03" + bytes(32) + b"\x00" + tail))


def handshake(*, answered=True):
    name = b"\x00\x00" + vector(2, vector(2, b"\x00" + vector(2, b"example.com")))
    talk = Conversation(server_port=443).open().send(hello(1, vector(2, b"\x13\x01") + b"\x01\x00" + vector(2, name)))
    if answered:
        talk.reply(hello(2, b"\x13\x01\x00" + vector(2, b"\x00\x2b" + vector(2, b"\x03\x04"))))
    return talk


def test_a_drop_names_its_reason_rule_and_flow(weir):
    rule = 'drop http any any -> any any (http.uri; content:"/a"; sid:7;)'
    frames = Conversation().open().send(REQUEST).frames
    alert, first, second = weir(rule, frames, inline=True).events
    assert (first["drop"]["reason"], first["drop"]["len"], first["alert"]["signature_id"]) == (
        "rule",
        len(frames[3]),
        7,
    )
    assert (second["drop"]["reason"], second["src_ip"]) == ("blocked_flow", SERVER)
    assert alert["flow_id"] == first["flow_id"] == second["flow_id"]
    assert of_type(weir(rule, frames), "drop") == []


def test_drop_events_are_limited_for_each_reason(weir):
    flood = [ethernet(udp(b"a", dport=9))] * 50
    lone_fragment = ethernet(fragments(udp(bytes(100), dport=10), 48)[0])
    frames = [*flood, lone_fragment, Record(flood[0], pause=2)]
    run = weir('drop udp any any -> any 9 (content:"a"; sid:1;)', frames, *turn_on("drop-rate=3"), inline=True)
    drops = [(event["drop"]["reason"], event["drop"].get("unlogged")) for event in of_type(run, "drop")]
    assert drops == [("rule", None)] * 3 + [("rule", 47), ("fragment_timeout", None)]
    assert run.counters["drop.rule"] == 51


def test_a_policy_drop_names_its_node(weir):
    policy = weir.file("policy.yaml", POLICY)
    run = weir(NO_RULE, [ethernet(udp(b"a", dport=9))], "-c", policy, inline=True)
    assert [(event["drop"]["reason"], event["policy_node"]) for event in of_type(run, "drop")] == [("policy", 5)]


def test_flow_events(weir):
    frames = web_visit()
    rule = 'alert http any any -> any any (http.uri; content:"/a"; sid:7;)'
    run = weir(rule, frames + lookup(), *turn_on("flow"))
    flows = {event["app_proto"]: event for event in of_type(run, "flow")}
    web, names = flows["http"]["flow"], flows["dns"]["flow"]
    assert flows["http"]["flow_id"] == run.alerts[0]["flow_id"] and flows["http"]["src_ip"] == CLIENT
    assert web["pkts_toserver"] + web["pkts_toclient"] == len(frames)
    assert web["bytes_toserver"] + web["bytes_toclient"] == len(b"".join(frames))
    assert (web["state"], web["alerted"], names["state"], names["alerted"]) == ("closed", True, "established", False)
    assert web["start"] < web["end"]


def test_an_http_exchange_is_logged_once(weir):
    talk = Conversation().open().send(REQUEST, size=7).reply(b"HTTP/1.1 100 Continue\r\n\r\n" + RESPONSE + bytes(12))
    talk.send(b"GET /unanswered HTTP/1.1\r\n\r\n")
    first, second = weir(NO_RULE, talk.frames, *turn_on("http")).events
    assert (first["http"], first["src_ip"]) == (EXCHANGE, CLIENT)
    assert second["http"] == {"http_method": "GET", "url": "/unanswered", "protocol": "HTTP/1.1", "length": 0}


def test_dns_events(weir):
    query, answer, odd = weir(NO_RULE, [*lookup(), ethernet(udp(QUERY[:-1]))], *turn_on("dns")).events
    asked = {"version": 2, "id": 7, "opcode": 0, "rrname": "example.com", "rrtype": "A"}
    assert query["dns"] == asked | {"type": "query", "tx_id": 0}
    assert answer["dns"] == asked | {
        "type": "answer",
        "tx_id": 1,
        "flags": "8180",
        "qr": True,
        "rd": True,
        "ra": True,
        "rcode": "NOERROR",
        "answers": [
            {"rrname": "example.com", "rrtype": "CNAME", "ttl": 60, "rdata": "www.example.com"},
            {"rrname": "www.example.com", "rrtype": "A", "ttl": 30, "rdata": "192.0.2.1"},
        ],
    }
    assert (odd["dns"]["malformed"], odd["dns"]["rrname"]) == (True, "example.com")
    assert answer["src_ip"] == CLIENT


def test_a_tls_event_joins_both_hellos(weir):
    (both,) = weir(NO_RULE, handshake().frames, *turn_on("tls")).events
    assert (both["tls"]["sni"], both["tls"]["version"]) == ("example.com", "TLS 1.3")
    assert {"ja3", "ja3s"} <= both["tls"].keys()
    (alone,) = weir(NO_RULE, handshake(answered=False).frames, *turn_on("tls")).events
    assert alone["tls"]["sni"] == "example.com" and "ja3s" not in alone["tls"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ('http.stat_code; content:"404"', EXCHANGE | {"length": 0}),
        ('file.data; content:"bad payl"', EXCHANGE),
        ('flow:to_client; content:"a bad"', EXCHANGE | {"length": 6}),
        (
            'flow:to_server; content:"curl"',
            {key: value for key, value in EXCHANGE.items() if key != "status"} | {"length": 0},
        ),
    ],
    ids=["response head", "response body", "raw body", "raw request"],
)
def test_an_alert_shows_its_exchange(weir, options, expected):
    (alert,) = weir(f"alert tcp any any -> any any ({options}; sid:1;)", web_visit()).events
    assert alert["http"] == expected


def test_raw_alerts_show_names(weir):
    run = weir('alert ip any any -> any any (content:"example"; sid:1;)', handshake().frames + lookup())
    assert run.alerts[0]["tls"]["sni"] == "example.com"
    assert [alert["dns"]["rrname"] for alert in run.alerts[1:]] == ["example.com"] * 2


def count_fields(value):
    return sum(map(count_fields, value.values())) if isinstance(value, dict) else 1


def refuse_repeats(pairs):
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def test_no_event_has_too_many_fields_and_stats_can_go_apart(weir):
    flags = turn_on("flow", "http", "dns", "tls", "rule", "packet", "payload", "community-id", "stats-interval=60")
    rule = 'drop http any any -> any any (file.data; content:"bad"; metadata:a b; sid:1;)'
    frames = web_visit() + lookup() + handshake().frames
    run = weir(rule, frames, *flags, *turn_on("stats-to=stats.json"), inline=True)
    assert {event["event_type"] for event in run.events} == {"alert", "drop", "flow", "http", "dns", "tls"}
    assert max(map(count_fields, run.events)) <= 50
    stats = json.loads((run.folder / "stats.json").read_bytes(), object_pairs_hook=refuse_repeats)
    assert count_fields(stats) < MAX_WAZUH_FIELDS
    assert (stats["stats"]["decoder"]["pkts"], stats["stats"]["drop"]["rule"]) == (len(frames), 1)
    assert weir(rule, frames, *flags).events[-1]["event_type"] == "stats"


@pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")
def test_the_packets_behind_alerts_are_saved_once_each(weir):
    rules = "".join(f'alert udp any any -> any any (msg:"m"; content:"a"; sid:{sid};)\n' for sid in (1, 2))
    frames = [ethernet(udp(payload, dport=9)) for payload in (b"a1", b"no", b"a22")]
    saved = weir.folder / "alerts.pcapng"
    for _ in range(2):
        run = weir(rules, frames, *turn_on(f"pcap={saved}"))
    assert "packet" not in run.alerts[0]
    command = ["tshark", "-r", saved, "-T", "fields", "-e", "udp.payload", "-e", "frame.comment"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert shown.splitlines() == ["6131\t[1:1:0] m", "613232\t[1:1:0] m"] * 2
    assert weir(rules, saved.read_bytes()).sids == [1] * 4 + [2] * 4
