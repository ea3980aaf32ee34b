"""The manual's recipes do what it says."""

import re

import pytest

from blocking import RESPONSE
from conftest import ROOT
from test_connections import client_hello
from traffic import Conversation, ethernet, udp

RECIPES = (ROOT / "docs/recipes.md").read_text()
ALLOW_LIST = RECIPES.split("```")[1]
INSIDE, NEIGHBOUR, OUTSIDE, RESOLVER = "10.0.0.5", "10.0.0.6", "198.51.100.7", "192.0.2.53"
NETS = ("--set", "vars.HOME_NET=10.0.0.0/8", "--set", "vars.EXTERNAL_NET=!$HOME_NET")


def get(host):
    return f"GET / HTTP/1.1\r\nHost: {host}\r\n\r\n".encode()


@pytest.mark.parametrize("size", [7, 1460])
@pytest.mark.parametrize(
    ("message", "sids"),
    [
        (client_hello("example.com"), []),
        (client_hello("WWW.Example.com"), []),
        (client_hello("badexample.com"), [1000011]),
        (client_hello("example.com.test"), [1000011]),
        (get("www.example.com:8080"), []),
        (get("badexample.com"), [1000012]),
        (b"GET / HTTP/1.0\r\n\r\n", [1000012]),
        (b"SSH-2.0-client\r\n", [1000013]),
        (b"\x00\x01 no protocol that has a name \xff" * 4, [1000013]),
    ],
    ids=range(9),
)
def test_the_allow_list_judges_outbound_connections(weir, message, sids, size):
    talk = Conversation(INSIDE, OUTSIDE).open().send(message, size)
    run = weir(ALLOW_LIST, talk.frames, *NETS, inline=True)
    assert run.sids == sids
    assert (talk.frames[-2] in run.forwarded) == (not sids)


def test_the_allow_list_leaves_the_resolver_and_inbound_connections(weir):
    kept = Conversation(OUTSIDE, INSIDE).open().send(get("inside.test")).reply(RESPONSE).close().frames
    kept += [
        ethernet(udp(b"query", INSIDE, RESOLVER, 40000, 53)),
        ethernet(udp(b"answer", RESOLVER, INSIDE, 53, 40000)),
    ]
    others = [ethernet(udp(b"query", INSIDE, OUTSIDE, 40000, port)) for port in (53, 443)]
    assert weir(ALLOW_LIST, kept + others, *NETS, inline=True).forwarded == kept


@pytest.mark.parametrize(
    ("purpose", "action", "alerting", "blocked"),
    [
        ("keep the alerts", "drop", {INSIDE, NEIGHBOUR}, 0),
        ("silence an alert rule", "alert", {NEIGHBOUR}, 0),
        ("silence an alert rule", "drop", {NEIGHBOUR}, 2),
        ("turn the rule off", "drop", set(), 0),
        ("exempt one host", "drop", {NEIGHBOUR}, 1),
    ],
)
def test_each_cure_for_a_false_positive(weir, purpose, action, alerting, blocked):
    line, place = re.search(rf"\| {purpose}.*? \| `(.*)` \| (.*) \|", RECIPES).groups()
    rules = f'{action} http any any -> any any (http.host; content:"updates"; sid:2013504;)\n'
    rules += "alert tcp any any -> any 9 (sid:9;)\n"
    file = weir.file("cure", line + "\n")
    flags = {"`weir.yaml`": ("-c", file), "`threshold-file`": ("--set", f"threshold-file={file}")}.get(
        place, ("-S", file)
    )
    talks = [Conversation(client, OUTSIDE).open().send(get("updates.test")) for client in (INSIDE, NEIGHBOUR)]
    run = weir(rules, [frame for talk in talks for frame in talk.frames], *flags, inline=True)
    assert {alert["src_ip"] for alert in run.alerts} == alerting
    assert run.counters["drop.rule"] == blocked
