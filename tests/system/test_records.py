"""EVE logs as Suricata 8 writes them: several at once, each with its own types and options."""

import base64
import gzip
import hashlib
import json
import ssl
import struct
import subprocess

import pytest

from conftest import need
from test_event_types import ANSWER, NO_RULE, QUERY, REQUEST, handshake, hello, lookup, vector, web_visit
from traffic import CLIENT, SERVER, Conversation, ethernet, udp

URI_RULE = 'alert http any any -> any any (http.uri; content:"/a"; sid:7;)'


def read_log(run, name):
    return [json.loads(line) for line in (run.folder / name).read_bytes().splitlines()]


def logged(weir, words, frames, rules=NO_RULE, *, inline=False):
    return read_log(weir(rules, frames, "--set", f"output.eve-logs=to=log.json {words}", inline=inline), "log.json")


def download(head, body):
    return Conversation().open().send(REQUEST).reply(b"HTTP/1.1 200 OK\r\n" + head + b"\r\n").reply(body, size=50)


def test_each_log_has_its_own_types_and_options(weir):
    logs = 'to=short.json http dns.responses=no to="the long.json" http.extended=yes http.custom=host alert'
    run = weir(URI_RULE, web_visit() + lookup(), "--set", f"output.eve-logs={logs}")
    (exchange, query), long = read_log(run, "short.json"), read_log(run, "the long.json")
    assert exchange["http"] == {"hostname": "example.com", "url": "/a?b", "http_user_agent": "curl"}
    assert query["dns"]["type"] == "request"
    assert [event["event_type"] for event in long] == ["alert", "http"]
    assert long[1]["http"]["status"] == 404
    assert long[1]["http"]["request_headers"] == [{"name": "Host", "value": "example.com"}]
    assert [event["event_type"] for event in run.events] == ["alert"]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("http", "a log begins with to=PLACE"),
        ("to=a htpp", "no event type or option is called `htpp`"),
        ("to=a http.extended=maybe", "`http.extended` takes yes or no"),
        ("to=a dns.version=4", "`dns.version` takes 2,3"),
        ("to=a alert.payload-buffer-size=much", "takes a size"),
    ],
)
def test_a_mistake_in_a_log_is_named(weir, words, complaint):
    run = weir.command("-T", "-S", "/dev/null", "--set", f"output.eve-logs={words}", status=1)
    assert complaint in run.output


def test_a_dns_response_comes_from_its_server(weir):
    _, answer = logged(weir, "dns", lookup())
    assert (answer["src_ip"], answer["dns"]["version"], answer["dns"]["type"]) == (SERVER, 3, "response")
    assert answer["dns"]["queries"] == [{"rrname": "example.com", "rrtype": "A"}]
    assert answer["dns"]["grouped"] == {"CNAME": ["www.example.com"], "A": ["192.0.2.1"]}
    assert logged(weir, "dns.types=aaaa,mx", lookup()) == []


def test_a_dns_event_cannot_grow_far_past_its_message(weir):
    name = vector(1, b"\xff" * 63) * 15 + b"\x00"
    answers = struct.pack("!3HIHH", 0xC00C, 5, 1, 0, 2, 0xC00C) * 4000
    message = struct.pack("!6H", 7, 0x8180, 1, 4000, 0, 0) + name + b"\x00\x01\x00\x01" + answers
    talk = Conversation(server_port=53).open().send(vector(2, QUERY)).reply(vector(2, message), size=1400)
    _, answer = logged(weir, "dns", talk.frames)
    assert answer["dns"]["answers"] and len(json.dumps(answer)) < 200_000


def test_multicast_dns_has_its_own_record_and_keywords(weir):
    rule = 'alert mdns any any -> any any (mdns.answers.rrname; content:"www"; sid:1;)'
    alert, record = logged(weir, "alert mdns", [ethernet(udp(ANSWER, sport=5353, dport=5353))], rule)[::-1]
    assert alert["mdns"] == record["mdns"] and record["mdns"]["type"] == "response"


@pytest.fixture
def certificate(tmp_path):
    need("openssl")
    command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", tmp_path / "key"]
    names = ["-subj", "/O=Example/CN=example.com", "-addext", "subjectAltName=DNS:a.example,IP:192.0.2.7"]
    made = subprocess.run([*command, *names, "-set_serial", "258"], capture_output=True, text=True, check=True)
    return ssl.PEM_cert_to_DER_cert(made.stdout)


def test_tls_shows_both_sides_in_its_record_and_in_alerts(weir, certificate):
    talk = handshake(answered=False).reply(hello(2, b"\xc0\x2f\x00" + vector(2, b"\x00\x10" + vector(2, b"\0\3\2h2"))))
    talk.reply(b"\x16\x03\x03" + vector(2, b"\x0b" + vector(3, vector(3, vector(3, certificate)))), size=100)
    rule = 'alert tls any any -> any any (tls.subjectaltname; content:"192.0.2.7"; tls.alpn; content:"h2"; sid:1;)'
    alert, record = logged(weir, "alert tls.extended=yes", talk.frames, rule)
    assert alert["tls"] == record["tls"]
    assert record["tls"].items() >= {
        "sni": "example.com",
        "version": "TLS 1.2",
        "subject": "O=Example, CN=example.com",
        "subjectaltname": ["a.example", "192.0.2.7"],
        "serial": "01:02",
        "fingerprint": hashlib.sha1(certificate).digest().hex(":"),
        "server_alpns": ["h2"],
    }.items()  # fmt: skip
    assert record["tls"]["ja3"]["hash"] == hashlib.md5(record["tls"]["ja3"]["string"].encode()).hexdigest()
    (chosen,) = logged(weir, "tls.custom=sni,chain", talk.frames)
    assert chosen["tls"] == {"sni": "example.com", "chain": [base64.b64encode(certificate).decode()]}


def test_a_second_hello_is_logged_only_if_it_names_another_server(weir):
    first = handshake(answered=False).frames[3][54:]
    for second, names in (
        (first, ["example.com"]),
        (first.replace(b"example", b"another"), ["example.com", "another.com"]),
    ):
        talk = handshake().send(second)
        assert [event["tls"]["sni"] for event in logged(weir, "tls.extended=yes", talk.frames)] == names


def test_ssh_is_logged_once_with_both_banners(weir):
    talk = Conversation(server_port=22).open().reply(b"SSH-2.0-Server_1 note\r\n").send(b"SSH-1.99-Client_2\r\n")
    (record,) = logged(weir, "ssh", talk.close().frames)
    assert record["ssh"] == {
        "client": {"proto_version": "1.99", "software_version": "Client_2"},
        "server": {"proto_version": "2.0", "software_version": "Server_1"},
    }


@pytest.mark.parametrize(
    ("event", "talk"),
    [
        ("http.missing_host_header", Conversation().open().send(b"GET / HTTP/1.1\r\n\r\n")),
        ("http.range_invalid", download(b"Content-Range: bytes 9-1/5\r\n", b"a")),
        ("http.response_chunk_extension", download(b"Transfer-Encoding: chunked\r\n", b"1 ;a\r\nb\r\n0\r\n\r\n")),
        ("http2.data_stream_zero", Conversation().open().send(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes(9))),
        ("tls.overflow_heartbeat_message", handshake().send(b"\x18\x03\x03\x00\x03\x01\x40\x00", size=1)),
        ("tls.invalid_record_type", handshake().send(b"GET / HTTP/1.0\r\n")),
        ("tls.certificate_invalid_der", handshake().reply(b"\x16\x03\x03\x00\x0b\x0b\0\0\x07\0\0\x04\0\0\x01a")),
        ("tls.invalid_handshake_message", handshake().reply(b"\x16\x03\x03\x00\x04\x77\0\0\0")),
        ("ssh.invalid_banner", Conversation().open().send(b"SSH-2.0\r\n")),
        ("applayer_mismatch_protocol_both_directions", Conversation().open().send(REQUEST).reply(b"SSH-2.0-a\r\n")),
        ("applayer_detect_protocol_only_one_direction", Conversation().open().send(REQUEST).reply(b"\x07junk" * 9)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_oddity_fires_its_rule_and_is_an_anomaly(weir, event, talk):
    rule = f"alert ip any any -> any any (app-layer-event:{event}; sid:1;)"
    assert weir(rule, talk.frames + lookup()).sids == [1]
    assert event.split(".")[-1] in [each["anomaly"]["event"].lower() for each in logged(weir, "anomaly", talk.frames)]


def test_ordinary_traffic_has_no_anomaly(weir):
    assert logged(weir, "anomaly", web_visit() + lookup() + handshake().frames) == []


def test_flows_and_netflows(weir):
    rule = 'alert http any any -> any any (http.uri; content:"/a"; flowbits:set,seen; flowint:n,+,2; noalert; sid:1;)'
    frames = web_visit()
    flow, out, back = logged(weir, "flow netflow ethernet=yes", frames, rule)
    assert (flow["tcp"]["tcp_flags"], flow["tcp"]["state"], flow["flow"]["reason"]) == ("1b", "closed", "shutdown")
    assert flow["metadata"] == {"flowbits": ["seen"], "flowints": {"n": 2}}
    assert flow["ether"] == {"src_macs": [frames[0][6:12].hex(":")], "dest_macs": [frames[0][:6].hex(":")]}
    assert (out["src_ip"], back["src_ip"]) == (CLIENT, SERVER)
    assert (out["netflow"]["pkts"], back["netflow"]["pkts"]) == (
        flow["flow"]["pkts_toserver"],
        flow["flow"]["pkts_toclient"],
    )
    assert out["netflow"]["min_ttl"] == frames[0][22]


def test_a_bypassed_flow_says_so(weir):
    (flow,) = logged(weir, "flow", web_visit(), 'alert http any any -> any any (content:"GET"; bypass; sid:1;)')
    assert (flow["flow"]["state"], flow["flow"]["bypass"]) == ("bypassed", "local")


def test_an_alert_shows_its_stream_and_the_packets_verdict(weir):
    rules = """alert tcp any any -> any any (content:"GET"; content:"curl"; flowbits:set,a; sid:1;)
               drop tcp any any -> any any (content:"curl"; flowbits:isset,a; sid:2;)"""
    talk = Conversation().open().send(REQUEST[:20]).send(REQUEST[20:]).send(b"more")
    words = "alert.payload-printable=yes alert.verdict=yes drop"
    events = logged(weir, words, talk.frames, rules, inline=True)
    alerts = [event for event in events if event["event_type"] == "alert"]
    assert [(alert["payload_printable"], alert["verdict"]["action"]) for alert in alerts] == [
        (REQUEST.decode(), "drop")
    ] * 2
    assert [(event["src_ip"], event["drop"]["reason"]) for event in events if "drop" in event] == [
        (CLIENT, "rules"),
        (SERVER, "flow drop"),
    ]


@pytest.mark.parametrize(
    ("words", "source", "shown"),
    [
        ("", CLIENT, None),
        ("xff.enabled=yes", CLIENT, "192.0.2.2"),
        ("xff.enabled=yes xff.deployment=forward", CLIENT, "192.0.2.1"),
        ("xff.enabled=yes xff.mode=overwrite", "192.0.2.2", None),
        ("xff.enabled=yes xff.header=Real-IP", CLIENT, "2001:db8::1"),
    ],
)
def test_a_proxys_client(weir, words, source, shown):
    request = b"GET /a HTTP/1.0\r\nX-Forwarded-For: 192.0.2.1, 192.0.2.2:80\r\nReal-IP: [2001:db8::1]:80\r\n\r\n"
    (alert,) = logged(weir, f"alert {words}", Conversation().open().send(request).frames, URI_RULE)
    assert (alert["src_ip"], alert["alert"].get("xff")) == (source, shown)
    assert alert["http"]["xff"] == "192.0.2.1, 192.0.2.2:80"


def test_a_file_is_logged_as_it_was_before_compression(weir):
    content = b"".join(b"%d " % number for number in range(500))
    body = gzip.compress(content)
    head = b"Content-Encoding: gzip\r\nContent-Length: %d\r\n" % len(body)
    (whole,) = logged(weir, "files.force-hash=md5,sha256", download(head, body).frames)
    assert whole["fileinfo"] == {
        "filename": "/a",
        "gaps": False,
        "state": "CLOSED",
        "md5": hashlib.md5(content).hexdigest(),
        "sha256": hashlib.sha256(content).hexdigest(),
        "stored": False,
        "size": len(content),
        "tx_id": 0,
    }
    assert (whole["src_ip"], whole["http"]["status"]) == (SERVER, 200)
    (cut,) = logged(weir, "files.force-hash=md5", download(head, body[:-100]).frames)
    assert cut["fileinfo"]["state"] == "TRUNCATED" and "md5" not in cut["fileinfo"]
    rule = 'alert http any any -> any any (file.data; content:"499"; sid:1;)'
    assert weir(rule, download(head, body).frames).alerts[0]["files"][0]["filename"] == "/a"


def test_stats_have_suricatas_names(weir):
    frames = web_visit() + lookup()
    run = weir(
        NO_RULE, frames, "--set", "output.eve-logs=to=log.json stats flow dns", "--set", "output.stats-interval=60"
    )
    stats = read_log(run, "log.json")[-1]["stats"]
    assert (stats["decoder"]["pkts"], stats["flow"]["total"], stats["flow"]["tcp"]) == (len(frames), 2, 1)
    assert (stats["app_layer"]["flow"]["http"], stats["app_layer"]["tx"]["dns_udp"]) == (1, 2)
    assert "funnel" not in stats


def test_only_a_passive_run_parses_a_datagram_with_a_bad_checksum(weir):
    damaged = [ethernet(udp(QUERY))[:-1] + b"\x02"]
    assert len(logged(weir, "dns", damaged)) == 1
    assert logged(weir, "dns", damaged, inline=True) == []


@pytest.mark.parametrize(
    ("rule", "status", "expected"),
    [
        ("alert mqtt any any -> any any (app-layer-event:mqtt.missing_publish;", 0, "0 refused, 1 disabled"),
        ("drop mqtt any any -> any any (app-layer-event:mqtt.missing_publish;", 1, "no parser reports"),
        ("alert http any any -> any any (app-layer-event:http.misspelt;", 1, "no parser reports"),
    ],
)
def test_an_alert_on_an_event_that_is_never_reported_stops_no_update(weir, rule, status, expected):
    rules = weir.file("a.rules", f"{rule} sid:1;)\nalert ip any any -> any any (sid:2;)")
    assert expected in weir.command("-T", "-S", rules, status=status).output
