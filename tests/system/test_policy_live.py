"""Changing the graph of a running weir."""

import socket
import subprocess

import pytest

from graphs import graph
from lab import PATIENCE_S, Lab
from traffic import ethernet, udp

ETH_P_ALL = 3
POLICY = graph(
    '{id: 1, filter: "udp port 69", match: drop, mismatch: 2}',
    "{id: 2, rules: default, match: out, mismatch: out}",
)


def rule(word):
    return f'alert udp any any -> any any (content:"{word}"; sid:1;)\n'


class Guard:
    """A weir between two ends of one namespace."""

    def __init__(self, lab):
        ends, middle = lab.namespace("ends"), lab.namespace("middle")
        lab.cable(ends, "c0", middle, "m0")
        lab.cable(ends, "s0", middle, "m1")
        (lab.folder / "policy.yaml").write_text(POLICY)
        self.lab = lab
        self.sensor = lab.weir(middle, rule("evil"), "-i", "m0", "-i", "m1", "-c", str(lab.folder / "policy.yaml"))
        with ends.entered():
            self.near, self.far = (lab.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)) for _ in "ab")
        self.near.bind(("c0", 0))
        self.far.bind(("s0", ETH_P_ALL))
        self.far.settimeout(PATIENCE_S)

    def control(self, *words, status=0):
        command = [self.lab.program.with_name("weirctl"), *words]
        done = subprocess.run(
            command, cwd=self.sensor.folder, capture_output=True, text=True, timeout=PATIENCE_S, check=False
        )
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    def passes(self, word):
        """A harmless packet follows in the same flow, so it comes out second or alone."""
        probe, marker = ethernet(udp(word, dport=7000)), ethernet(udp(b"marker", dport=7000))
        self.near.send(probe)
        self.near.send(marker)
        return list(iter(lambda: self.far.recv(2000), marker)) == [probe]


@pytest.fixture
def guard(program, tmp_path):
    with Lab(program, tmp_path) as lab:
        made = Guard(lab)
        yield made
        made.sensor.stop()


def test_edges_and_entries_change_one_at_a_time(guard):
    assert guard.passes(b"evil")
    guard.control("policy", "set-node", "{id: 2, rules: default, match: drop, mismatch: out}")
    assert not guard.passes(b"evil") and guard.passes(b"long but harmless")
    guard.control("policy", "set-node", '{id: 3, filter: "greater 40", match: drop, mismatch: 1}')
    assert guard.passes(b"long but harmless")
    guard.control("policy", "set-init", "1", "{id: 3}")
    assert not guard.passes(b"long but harmless")

    shown = guard.control("policy", "show")
    assert "{id: 2, rules: default, match: drop, mismatch: out}  # 9 passes, 2 matches, 1 drops" in shown
    assert "reloaded" not in guard.sensor.output


def test_a_new_rules_node_is_loaded_and_reloaded(guard):
    rules = guard.lab.folder / "more.rules"
    rules.write_text(rule("first"))
    guard.control("policy", "set-node", "{id: 3, rules: more.rules, match: drop, mismatch: 1}")
    guard.control("policy", "set-init", "1", "{id: 3}")
    assert not guard.passes(b"first") and guard.passes(b"second")
    rules.write_text(rule("second"))
    guard.control("reload")
    assert guard.passes(b"first") and not guard.passes(b"second")

    guard.control("policy", "set-init", "1", "{id: 1}")
    guard.control("policy", "remove-node", "3")
    assert guard.passes(b"second")


def test_a_refused_change_leaves_the_graph_alone(guard):
    before = guard.control("policy", "show")
    for words, reason in [
        (("set-node", "{id: 2, rules: default, match: 1, mismatch: out}"), "cycle"),
        (("set-node", "{id: 1, rules: missing.rules, match: drop, mismatch: 2}"), "missing.rules"),
        (("set-init", "1", "{id: 9}"), "node 9, which is not defined"),
        (("set-init", "first", "{id: 1}"), "not a number"),
        (("remove-init", "1"), "cannot be removed"),
        (("remove-node", "2"), "not defined"),
        (("set-node",), "usage"),
    ]:
        assert reason in guard.control("policy", *words, status=1)
    assert guard.control("policy", "show") == before
