"""Rules on a whole transaction: `=>`, `absent`, hooks and `xbits` with `track tx`."""

import pytest

from traffic import SERVER, Conversation

BOTH = 'http any any => any 80 (http.uri; content:"/a"; http.stat_code; content:"500"; sid:1;)'


def get(path, headers=b""):
    return b"GET " + path + b" HTTP/1.1\r\nHost: h\r\n" + headers + b"\r\n"


def response(status, body=b""):
    return b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body)


def frames(requests, responses):
    return Conversation().open().send(b"".join(requests)).reply(b"".join(responses)).close().frames


def transactions(run, sid=1):
    return sorted(alert["tx_id"] for alert in run.alerts if alert["alert"]["signature_id"] == sid)


def test_both_halves_must_lie_in_one_transaction(weir):
    pairs = [(b"/a", 200), (b"/b", 500), (b"/a", 500)] * 7
    run = weir("alert " + BOTH, frames([get(path) for path, _ in pairs], [response(status) for _, status in pairs]))
    assert transactions(run) == list(range(2, 21, 3)) and len(run.alerts) == 7
    assert {alert["src_ip"] for alert in run.alerts} == {SERVER}
    assert "rules: 1 loaded" in run.output


@pytest.mark.parametrize(("action", "flags"), [("drop", []), ("alert", ["--set", "rules.drop=1"])])
def test_the_response_is_dropped_and_the_request_is_not(weir, action, flags):
    run = weir(f"{action} {BOTH}", frames([get(b"/a")], [response(500)]), *flags, inline=True)
    forwarded = b"".join(run.forwarded)
    assert b"GET /a" in forwarded and b"500 X" not in forwarded


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ('http.uri; content:"a";', "only one direction"),
        ('http.uri; content:"a"; http.cookie; content:"b";', "http.cookie:to_client"),
        ('content:"c"; http.uri; content:"a"; http.server; content:"b";', "only a protocol's buffers"),
        ('flow:to_server; http.uri; content:"a"; http.server; content:"b";', "not of one packet or direction"),
    ],
)
def test_a_rule_that_is_no_transaction_is_refused(weir, options, reason):
    rules = weir.file("a.rules", f"alert http any any => any any ({options} sid:1;)")
    assert reason in weir.command("-T", "-S", rules, status=1).output


@pytest.mark.parametrize(
    ("protocol", "options", "expected"),
    [
        ("http", "http.referer; absent;", [0]),
        ("http", 'http.referer; absent:or_else; content:"two";', [0, 2]),
        ("http", "flow:to_client; file.data; absent;", [1]),
        ("http", 'flow:to_client; file.data; absent:or_else; content:!"x";', [1, 2]),
        ("http", "filesize:<9;", [0, 2]),
        ("http1:request_headers", "", [0, 1, 2]),
        ("http1:response_complete", 'http.stat_code; content:"500";', [1]),
    ],
)
def test_absent_buffers_and_hooks(weir, protocol, options, expected):
    requests = [get(b"/"), get(b"/", b"Referer: one\r\n"), get(b"/", b"Referer: two\r\n")]
    responses = [response(200, b"x"), response(500), response(200, b"y")]
    run = weir(f"alert {protocol} any any -> any any ({options} sid:1;)", frames(requests, responses))
    assert transactions(run) == expected


def test_an_xbit_can_belong_to_one_transaction(weir):
    rules = """
alert http any any -> any any (http.uri; content:"/a"; xbits:set,asked,track tx; noalert; sid:2;)
alert http any any -> any any (http.stat_code; content:"200"; xbits:isset,asked,track tx; sid:1;)
"""
    run = weir(rules, frames([get(b"/b"), get(b"/a"), get(b"/b")], [response(200)] * 3))
    assert transactions(run) == [1]
