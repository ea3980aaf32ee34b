"""The graphs in configs/policy do what their comments say."""

import pytest

from conftest import ROOT
from graphs import has_passed, through, verdicts
from traffic import Conversation, Record, ethernet, udp

EXAMPLES = ROOT / "configs" / "policy"
WEB = "10.1.0.80"


def visit(uri, port=40000, **ends):
    talk = Conversation(client_port=port, **{"server": WEB} | ends)
    return talk.open().send(b"GET %s HTTP/1.1\r\nHost: a\r\n\r\n" % uri).close()


def lookup(name, port=5000):
    labels = b"".join(bytes([len(label)]) + label for label in name.split(b"."))
    return ethernet(udp(b"\0\1\1\0\0\1" + bytes(6) + labels + b"\0\0\1\0\1", sport=port, dport=53))


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.name)
def test_it_passes_the_check(weir, path):
    assert "0 refused" in weir.command("-T", "-c", path).output


def test_each_stage_of_the_sieve_stops_its_own(weir):
    welcome = [*visit(b"/").frames, lookup(b"good.example")]
    flood = [Conversation(client="192.0.2.1", client_port=port).open().frames[0] for port in range(1000, 1150)]
    frames = [*welcome, *visit(b"/unwelcome", client="198.51.100.7").frames, ethernet(udp(b"tftp", dport=69)), *flood]
    frames += visit(b"/" + b"A" * 2048, 40001).frames + visit(b"/etc/passwd", 40002).frames
    run = through(weir, EXAMPLES / "sieve.yaml", [*frames, lookup(b"a.bad.example", 5001)])

    assert verdicts(run) == [(3, 3, "blocked"), (4, 2, "blocked"), (5, 1000001, "blocked"), (5, 1000101, "blocked")]
    assert {node["id"]: node["drops"] for node in run.counters["nodes"]} == {1: 8, 2: 1, 3: 50, 4: 1, 5: 2}
    assert set(welcome) <= set(run.forwarded)
    assert len(set(flood) & set(run.forwarded)) == 100  # which ones is open: the ring orders only within a flow
    assert not any(has_passed(run, bad) for bad in (b"unwelcome", b"tftp", b"A HTTP", b"passwd", b"bad"))


def test_each_protocol_has_its_branch(weir):
    frames = visit(b"/etc/passwd").frames + visit(b"/" + b"A" * 2048, 40001).frames
    frames += visit(b"/other/etc/passwd", server_port=8000).frames
    frames += [lookup(b"a.bad.example"), ethernet(udp(b"tftp", dport=69))]
    run = through(weir, EXAMPLES / "protocols.yaml", frames)
    assert verdicts(run) == [(10, 1000001, "allowed"), (11, 1, "blocked"), (21, 1000101, "blocked")]
    assert has_passed(run, b"GET /etc/passwd") and has_passed(run, b"/other")
    assert not has_passed(run, b"tftp")


def test_a_name_server_is_held_to_its_baseline(weir):
    usual = [Record(lookup(b"good.example", 1000 + n), pause=0.999) for n in range(70)]
    flood = [lookup(b"flood.example", 2000 + n) for n in range(500)]
    run = through(weir, EXAMPLES / "protocols.yaml", usual + flood)
    assert verdicts(run) == [(20, 1, "blocked")]
    assert len(run.forwarded) == len(usual) + 99


def test_tenants_have_their_own_variables_and_verdicts(weir):
    frames = [
        ethernet(packet, vlans=[vlan])
        for vlan in (10, 20, 30)
        for server in (WEB, "10.2.0.80")
        for packet in visit(b"/etc/passwd?%d-%s" % (vlan, server.encode()), server=server).packets
    ]
    run = through(weir, EXAMPLES / "tenants.yaml", frames)
    assert verdicts(run) == [(10, 1000001, "blocked"), (20, 1000001, "allowed"), (20, 1000001, "allowed")]
    passed = [has_passed(run, mark) for mark in (b"?10-10.1", b"?10-10.2", b"?20-10.1", b"?20-10.2", b"?30-")]
    assert passed == [False, True, True, True, False]
