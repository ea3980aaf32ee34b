"""Ports that weir must refuse, and the wire across a restart."""

import os
import re
import signal
import subprocess
import threading
import time

import pytest

from blocking import FORBIDDEN, RULE
from conftest import ROOT
from lab import PATIENCE_S, wait_until
from traffic import Conversation, ethernet, fragments, udp
from wire import wire as wire

DATAGRAM_RULE = 'drop udp any any -> any any (content:"evil"; sid:2;)\n'
PAIR = ("m0", "m1")


def refusal(wire, ports=PAIR):
    """The cause and the remedy, on which a start and --preflight must agree."""
    rules = wire.lab.folder / "refused.rules"
    rules.write_text(RULE)
    command = wire.middle.command(wire.lab.program, "-S", rules, *(f"-i{port}" for port in ports))
    start, check = (
        subprocess.run(words, cwd=wire.lab.folder, capture_output=True, text=True, timeout=PATIENCE_S, check=False)
        for words in (command, [*command, "--preflight"])
    )
    assert (start.returncode, start.stdout, check.returncode) == (1, "", 1)
    cause, remedy = re.fullmatch(r"weir: (.*); try `(.*)`\n", start.stderr).groups()
    assert f"FAULT  {cause}\n         {remedy}\n" in check.stdout
    return cause, remedy


def add_link(wire, *words):
    if subprocess.run(wire.middle.command("ip", "link", "add", *words), check=False).returncode:
        pytest.skip(f"this kernel cannot add {' '.join(words)}")


@pytest.mark.parametrize("ports", [PAIR, ("m0", "net_af_packet1,iface=m1")], ids=["interface", "virtual-device"])
def test_a_bridged_port_is_refused_until_the_remedy_is_applied(wire, ports):
    add_link(wire, "bridge0", "type", "bridge")
    wire.middle.run("ip", "link", "set", "m1", "master", "bridge0")
    cause, remedy = refusal(wire, ports)
    assert cause.startswith("m1 belongs to bridge0")
    wire.lab.weir(wire.middle, RULE, "-i", "m1", name="passive").stop()
    wire.middle.run(*remedy.split())
    wire.weir(RULE)


@pytest.mark.parametrize("kind", ["vlan id 7", "macvlan"])
def test_a_bridged_interface_on_top_of_a_port_is_refused(wire, kind):
    add_link(wire, "bridge0", "type", "bridge")
    add_link(wire, "upper", "link", "m0", "master", "bridge0", "type", *kind.split())
    assert refusal(wire)[1] == "ip link set upper nomaster"


def test_the_far_end_of_a_veth_may_be_bridged(wire):
    add_link(wire, "bridge0", "type", "bridge")
    wire.lab.cable(wire.middle, "v0", wire.middle, "v1")
    wire.middle.run("ip", "link", "set", "v1", "master", "bridge0")
    wire.lab.weir(wire.middle, RULE, "-i", "m0", "-i", "v0")


@pytest.mark.parametrize("driver", ["auto", "pcap"])
def test_ports_that_another_weir_holds_are_refused_until_it_ends(wire, driver):
    first = wire.weir(DATAGRAM_RULE, "--set", f"port.kernel-driver={driver}")
    for ports in (PAIR, ("net_null0", "m1"), ("m0",)):
        cause, remedy = refusal(wire, ports)
        assert cause.startswith("another weir is inline on m") and remedy == f"kill {first.process.pid}"
    assert wire.passes(b"good") and not wire.passes(b"evil")
    first.process.kill()
    first.process.wait()
    wire.weir(DATAGRAM_RULE, name="second")
    assert wire.passes(b"good") and not wire.passes(b"evil")


def test_passive_sensors_share_a_port(wire):
    for name in ("first", "second"):
        wire.lab.weir(wire.middle, RULE, "-i", "m0", name=name)


@pytest.mark.parametrize(
    "ports", [("m0", "alias0"), ("m0", "net_af_packet0,iface=m0"), ("net_null0", "net_null0,size=99")]
)
def test_one_port_under_two_names_is_refused(wire, ports):
    wire.middle.run("ip", "link", "property", "add", "dev", "m0", "altname", "alias0")
    assert "are the same port" in refusal(wire, ports)[0]


def test_the_sample_configuration_starts_closed(weir):
    assert re.search(r"(?m)^start\W+closed\b", weir.command("-c", ROOT / "configs/weir.yaml", "--list-settings").output)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_nothing_forbidden_crosses_a_restart(wire, how):
    """A blocked request is resent all the while. The second rule file is a pipe, so the test sets its pace."""
    talk = Conversation().open().send(FORBIDDEN)
    handshake, request = talk.frames[:3], talk.frames[3]
    first = wire.weir(RULE + DATAGRAM_RULE)
    half_a_datagram = ethernet(fragments(udp(b"evil" * 9), 16)[0])
    assert wire.cross(*handshake, request, half_a_datagram) == handshake

    over, rounds = threading.Event(), []

    def resend():
        while not over.is_set():
            rounds.append([wire.near.send(frame) for frame in (request, ethernet(udp(b"evil")))])
            time.sleep(0.002)

    def some_resends():
        goal = len(rounds) + 50
        wait_until(lambda: len(rounds) > goal, "resends")

    sender = threading.Thread(target=resend)
    sender.start()
    try:
        some_resends()
        first.process.send_signal(how)
        first.process.wait(PATIENCE_S)
        folder = wire.lab.folder / "second"
        folder.mkdir()
        os.mkfifo(folder / "test.rules")
        second = wire.weir(None, name="second", until="")
        with (folder / "test.rules").open("w") as pipe:
            some_resends()
            pipe.write(RULE + DATAGRAM_RULE)
        wait_until(lambda: "ready:" in second.output, "the rules")
        some_resends()
    finally:
        over.set()
        sender.join()
    assert wire.cross() == []
