"""Falling back on ports without rte_flow, --probe-offload, and the Pigasus driver against its model."""

import subprocess
from random import Random

import pytest

from lab import Lab
from traffic import Conversation, ethernet, pcap, udp

RULES = """
alert tcp any any -> any any (flow:established,to_server; content:"question-mark"; content:"please"; sid:1;)
alert tcp any any -> any any (flow:established,to_client; content:"answer-sheet"; sid:2;)
alert udp any any -> any any (content:"lone-datagram"; sid:3;)
"""


@pytest.fixture
def lab(program, tmp_path):
    with Lab(program, tmp_path) as made:
        yield made


def test_ports_without_rte_flow_fall_back(lab):
    space = lab.namespace("middle")
    lab.cable(space, "m0", lab.namespace("far"), "f0")
    output = lab.weir(space, RULES, "-i", "net_af_packet0,iface=m0", "-i", "net_null0,no-rx=1").stop().output
    assert "offload: none, so software does it all" in output
    assert "(net_af_packet) has no rte_flow" in output and "(net_null) has no rte_flow" in output


def test_a_tap_is_judged_by_what_it_can_create(lab):
    output = lab.weir(lab.namespace("middle"), RULES, "-i", "net_tap0,iface=t0").stop().output
    if "offload: rte_flow" in output or "has no rte_flow" in output:
        pytest.skip("here net_tap can either create rules or not even validate them")
    assert "offload: none" in output and "validates but cannot create a drop rule" in output


def test_the_probe_needs_no_rules(weir):
    output = weir.command("--probe-offload", "-i", "net_null0").output
    assert "net_null0 (net_null) has no rte_flow" in output
    assert ["drop", "blocked", "flows", "no"] in [line.split() for line in output.splitlines()]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("-i net_null0 --set offload.backend=rte_flow", 1, "offload.backend is rte_flow, but net_null0"),
        ("-i net_null0 --set offload.backend=pigasus", 2, "-i pigasus"),
        ("-i pigasus --set offload.pigasus.model=absent", 1, "cannot open absent/registers"),
        ("-i pigasus -i net_null0", 2, "takes no verdict"),
        ("-r a.pcap --set offload.backend=rte_flow", 2, "a capture has no card"),
    ],
)
def test_a_back_end_that_cannot_serve_is_an_error(weir, flags, status, message):
    assert message in weir.command("-S", weir.file("a.rules", RULES), *flags.split(), status=status).output


def mixed_traffic():
    """Each round raises sid 1, then 2, then 3, and has one frame that is only suspicious."""
    random, frames = Random(1), []
    for port in range(2000, 2040):
        padding = b"." * random.randrange(1300)
        asked = Conversation(client_port=port, server_port=9).open().send(b"question-mark")
        frames += asked.send(b"." * 1400).send(padding + b"question-mark please").close().frames
        # By its ports alone, this server would be taken for the client.
        frames += Conversation(client_port=port, server_port=9000).open().reply(padding + b"answer-sheet").frames
        frames.append(ethernet(udp(b"lone-datagram" + padding)))
    return frames


@pytest.mark.parametrize(("rings", "flits", "workers"), [(1, 262143, 1), (1, 67, 1), (3, 101, 2)])
def test_pigasus_alerts_as_software_does_also_after_reattaching(lab, weir, program, rings, flits, workers):
    frames, space, card = mixed_traffic(), lab.namespace("sensor"), lab.folder
    expected = weir(RULES, frames).sids
    assert expected == sorted([1, 2, 3] * 40)
    words = [program.with_name("pigasus-model"), card, weir.file("card.rules", RULES), str(rings), str(flits)]
    model = lab.spawn(space, *words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert model.stdout.readline() == "tables: 3 of 3 rules\n"
    settings = {"model": card, "rings": rings, "ring-flits": flits, "rule-list": card / "rule_list"}
    flags = [word for key, value in settings.items() for word in ("--set", f"offload.pigasus.{key}={value}")]
    for attachment in ("first", "second"):
        sensor = lab.weir(space, RULES, "-i", "pigasus", "--workers", str(workers), *flags, name=attachment)
        print(weir.file("link.pcap", pcap(frames)), file=model.stdin, flush=True)
        assert model.stdout.readline() == f"played: {len(frames)} frames, 160 suspicious\n"
        run = sensor.stop()
        assert "offload: pigasus (a model): alerts only" in run.output
        assert run.counters["decoder.pkts"] == 160
        assert run.sids == expected
