"""--explain names the stage at which a rule stopped, and shows why."""

import re

import pytest

from test_event_types import handshake
from traffic import CLIENT, SERVER, Conversation, ethernet, udp

REQUEST = b"GET /Admin/login.php HTTP/1.1\r\nHost: example.com\r\n\r\n"
RESPONSE = b"HTTP/1.1 200 OK\r\nContent-Length: 22\r\n\r\nwelcome, administrator"
ANY = "tcp any any -> any any"


def visit(**fields):
    return Conversation(**fields).open().send(REQUEST, size=9).reply(RESPONSE, size=45).close().frames


def explain(weir, rules, frames, *flags, **options):
    run = weir(rules, frames, "--explain", "1", *flags, **options)
    return re.findall(r"^flow \d+, .*: (.*)$", run.output, re.MULTILINE), " ".join(run.output.split())


@pytest.mark.parametrize(
    ("rule", "stop", "expected"),
    [
        (f'{ANY} (http.uri; content:"/Admin";', "fired", 'in http.uri: ok content:"/Admin" alerts logged: 1'),
        (f'{ANY} (content:"administrator"; noalert;', "fired", "action: alert, unlogged"),
        ('udp any any -> any any (content:"GET";', "header", "the rule is not for TCP over IPv4"),
        ("tcp 1.2.3.4 any -> any 80 (flow:to_server;", "header", f"source address {CLIENT} is not in 1.2.3.4"),
        ("tcp any any -> any [81,82] (flow:to_server;", "header", "destination port 80 is not in [81,82]"),
        ('tls any any -> any any (tls.sni; content:"a";', "header", "the flow's protocol is http; the rule is for tls"),
        (f'{ANY} (http.cookie; content:"a";', "no buffer", "what the rule reads never came"),
        (f'{ANY} (http.uri; content:"/admin/login";', "fast pattern", "it is at 0 in other letter case"),
        (f'{ANY} (file.data; content:"administrators";', "fast pattern", "only its first 13 bytes are there, at 9"),
        (f'{ANY} (http.uri; content:"login.php"; depth:10;', "option", "it is at 7, which does not fit depth 10"),
        (f'{ANY} (content:"example.com"; content:"GET"; distance:0;', "option", "left the cursor at 48"),
        (f'{ANY} (http.uri; content:"/Admin"; content:!".php";', "option", "it must be absent, and is at 12"),
        (f'{ANY} (http.uri; pcre:"/[0-9]$/";', "option", 'FAIL pcre:"/[0-9]$/" http.uri has 16 bytes: 0 2f 41 64'),
        (f'{ANY} (content:"GET"; ttl:3;', "option", 'FAIL ttl:3 in the payload: ok content:"GET"'),
        (f'{ANY} (content:"welcome"; flowbits:isset,a;', "flowbit", "is set by no rule that is loaded"),
        (
            f'{ANY} (content:"GET"; detection_filter:track by_src, count 5, seconds 9;',
            "threshold",
            "tuned by detection_filter:track by_src, count 5",
        ),
    ],
)
def test_each_stop(weir, rule, stop, expected):
    stops, text = explain(weir, f"alert {rule} sid:1;)", visit())
    assert stops == [stop] and expected in text


@pytest.mark.parametrize(
    ("content", "stop", "expected"),
    [("GET", "pass rule", "silenced by sid 2"), ("welcome", "not inspected", "sid 2 passed the flow at its packet 4")],
)
def test_a_pass_rule_is_named(weir, content, stop, expected):
    rules = f'alert {ANY} (content:"{content}"; sid:1;)\npass {ANY} (content:"GET"; sid:2;)'
    stops, text = explain(weir, rules, visit(), inline=True)
    assert stops == [stop] and expected in text


def test_a_suppression_is_quoted(weir):
    config = weir.file("t.config", "suppress gen_id 1, sig_id 1\n")
    stops, text = explain(weir, f'alert {ANY} (content:"GET"; sid:1;)', visit(), "--set", f"threshold-file={config}")
    assert stops == ["threshold"] and "t.config:1: suppress gen_id 1, sig_id 1" in text


def test_ciphertext_and_bad_checksums_are_named(weir):
    rule = f'alert {ANY} (flow:established; content:"secret"; sid:1;)'
    talk = (
        handshake().send(b"\x17\x03\x03\x00\x01x").reply(b"\x17\x03\x03\x00\x01x").send(b"\x17\x03\x03\x00\x06secret")
    )
    assert explain(weir, rule, talk.frames)[0] == ["encrypted"]
    spoilt = Conversation(server_port=9).open().send(b"a secret", size=4, bad_checksum=True)
    assert "a bad checksum: 2; try -k none" in explain(weir, rule, spoilt.frames)[1]


def test_the_nearest_flows_come_first_and_no_alert_changes(weir):
    rules = 'alert ip any any -> any 80 (content:"Admin/login"; flowbits:isnotset,a; sid:1;)\n'
    rules += f'alert {ANY} (file.data; content:"welcome"; flowbits:set,a; sid:2;)'
    frames = [ethernet(udp(b"\x1b[2J", sport=port, dport=80)) for port in range(1000, 1012)] + visit()
    assert explain(weir, rules, frames)[0] == ["fired", "fast pattern"]
    assert explain(weir, rules, frames, "--flow", f"{CLIENT}:1003")[0] == ["fast pattern"]
    stops, text = explain(weir, rules, frames, "--flow", "all")
    assert stops == ["fired"] + ["fast pattern"] * 12
    assert f"flow 13, TCP {CLIENT}:40000 -> {SERVER}:80 (http): fired" in text and "is set by sid 2" in text
    assert text.count("1b 5b 32 4a .[2J") == 10 and text.endswith("sid 1, flows: 13 fired 1 fast pattern 12")
    assert weir(rules, frames, "--explain", "1:1").sids == weir(rules, frames).sids == [1, 2]


@pytest.mark.parametrize(
    ("rules", "flags", "expected"),
    [
        (f"\nalert {ANY} (nonsense; sid:1;)", [], "test.rules:2, is refused at load: "),
        (f"alert {ANY} (sid:1;)", ["--set", "rules.disable=1"], "is turned off by rules.disable"),
        (f"#alert {ANY} (sid:1;)", [], "sid 1 is in none of the rule files, or is commented out there"),
    ],
)
def test_a_rule_that_is_not_in_force(weir, rules, flags, expected):
    assert expected in explain(weir, rules, visit(), *flags, strict=False, status=1)[1]


def test_a_rule_that_sets_its_own_flowbit_shows_no_failure(weir):
    rule = f'alert {ANY} (flowbits:isnotset,a; file.data; content:"welcome"; flowbits:set,a; sid:1;)'
    stops, text = explain(weir, rule, visit())
    assert stops == ["fired"] and "ok flowbits:isnotset,a" in text and "FAIL" not in text
