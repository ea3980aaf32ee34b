"""Several workers give the verdicts of one."""

import json
import random
import subprocess

import pytest

from conftest import check_balance
from traffic import Conversation, ethernet, fragments, pcap, tunnels, udp

RULE = 'drop tcp any any -> any any (flow:established; content:"attack"; sid:1;)'
FLOWS = 120


def conversation(number):
    """Every second one has an attack that spans segments. A third each are IPv4, IPv6 and tunnelled."""
    ends = (f"2001:db8::{number + 2:x}", "2001:db8::1") if number % 3 == 1 else (f"10.1.0.{number}", "10.2.0.1")
    word = b"attack" if number % 2 else b"picnic"
    talk = Conversation(*ends, server_port=9).open().reply(b"go on").send(b"x" * 97 + word + b"x" * 97, size=100)
    packets = talk.close().packets
    if number % 3 == 2:
        near, far = f"172.16.0.{number}", "172.17.0.1"
        from_client = [packet[12:16] == packets[0][12:16] for packet in packets]
        ways = [(near, far) if outward else (far, near) for outward in from_client]
        packets = [tunnels.ip_in_ip(packet, *way) for packet, way in zip(packets, ways, strict=True)]
    pieces = [fragments(packet, 64, ident=at) if at == 6 else [packet] for at, packet in enumerate(packets)]
    return [ethernet(piece) for packet in pieces for piece in packet]


def interleaved(talks):
    chance = random.Random(1)
    turns = [number for number, talk in enumerate(talks) for _ in talk]
    chance.shuffle(turns)
    remaining = list(map(iter, talks))
    return [next(remaining[number]) for number in turns]


@pytest.mark.parametrize(("workers", "spread"), [(1, "outer"), (2, "outer"), (4, "outer"), (2, "ports"), (4, "ports")])
def test_fragments_and_whole_packets_meet_on_one_worker(weir, workers, spread):
    talks = [conversation(number) for number in range(FLOWS)]
    flags = ["--workers", str(workers), "--set", "workers.ring=256", "--set", f"workers.spread={spread}"]
    assert weir(RULE, interleaved(talks), *flags).sids == [1] * (FLOWS // 2)
    run = weir(RULE, interleaved(talks), *flags, inline=True)
    assert run.counters["defrag.rebuilt"] == FLOWS
    assert run.sids == [1] * (FLOWS // 2)
    assert all(worker["flow.opened"] for worker in run.counters["workers"])
    forwarded = run.forwarded
    for number, talk in enumerate(talks):
        assert [frame for frame in forwarded if frame in talk] == (talk[:6] if number % 2 else talk)


@pytest.mark.parametrize("spread", ["inner", "ports"])
def test_spreading_by_what_is_inside_joins_a_flow_from_two_tunnels(weir, spread):
    frames = []
    for number in range(FLOWS):
        packets = Conversation(f"10.1.0.{number}", server_port=9).open().send(b"an attack", size=5).packets
        frames += [ethernet(tunnels.ip_in_ip(packet, f"172.16.0.{at}")) for at, packet in enumerate(packets)]
    assert weir(RULE, frames, "--workers", "4", "--set", f"workers.spread={spread}").sids == [1] * FLOWS


BY_PORTS = ["--workers", "4", "--set", "workers.spread=ports", "--set", "workers.ring=256"]


@pytest.mark.parametrize("inline", [False, True])
def test_one_pair_of_hosts_is_spread_with_its_ftp_transfers(weir, inline):
    frames = []
    for number in range(FLOWS):
        control = Conversation(client_port=40000 + 2 * number, server_port=21).open().reply(b"220 ready\r\n")
        control.send(b"USER a\r\n").reply(b"230 ok\r\n").send(b"EPSV\r\n").reply(b"229 (|||%d|)\r\n" % (5000 + number))
        data = Conversation(client_port=50000 + number, server_port=5000 + number).open().reply(b"bytes").close()
        frames += control.send(b"RETR secret.txt\r\n").frames + data.frames
    rule = 'alert ftp-data any any -> any any (file.name; content:"secret"; sid:1;)'
    run = weir(rule, frames, *BY_PORTS, inline=inline)
    assert run.sids == [1] * FLOWS
    assert all(worker["flow.opened"] > FLOWS // 8 for worker in run.counters["workers"])


def test_more_fragments_than_a_ring_holds_are_handed_on_in_any_order(weir):
    talks = [fragments(udp(b"x" * 9000 + b"%d" % (port % 2), sport=port), 8, ident=port) for port in range(1000, 1008)]
    frames = [ethernet(piece) for talk in talks for piece in reversed(talk)]
    run = weir('drop udp any any -> any any (content:"x1"; sid:1;)', frames, *BY_PORTS, inline=True)
    assert run.sids == [1] * 4 and len(run.forwarded) == len(frames) // 2


@pytest.mark.parametrize(
    ("option", "alerts"),
    [
        ("threshold:type limit, track by_dst, count 5, seconds 600", 5),
        ("threshold:type threshold, track by_dst, count 10, seconds 600", 200),
        ("detection_filter:track by_dst, count 1900, seconds 600", 100),
    ],
)
def test_thresholds_count_across_workers(weir, option, alerts):
    rule = f'alert udp any any -> any any (content:"a"; {option}; sid:1;)'
    frames = [ethernet(udp(b"a", f"10.1.{number // 250}.{number % 250}", dport=9)) for number in range(2000)]
    assert len(weir(rule, frames, "--workers", "4").alerts) == alerts


def test_xbits_are_seen_by_every_worker(weir):
    """More than a ring of frames lies between, so the bit is set before any worker can test it."""
    rules = """alert udp any any -> any any (content:"set"; xbits:set,seen,track ip_dst,expire 600; noalert; sid:1;)
alert udp any any -> any any (content:"test"; xbits:isset,seen,track ip_dst; sid:2;)"""
    frames = [ethernet(udp(word, "10.1.0.1", dport=9)) for word in [b"set"] + [b"wait"] * 600]
    frames += [ethernet(udp(b"test", f"10.1.0.{number}", dport=9)) for number in range(FLOWS)]
    assert weir(rules, frames, "--workers", "4", "--set", "workers.ring=256").sids == [2] * FLOWS


def test_the_benchmark_inspects_every_lap(weir, program):
    frames = [frame for number in range(FLOWS) if number % 3 != 2 for frame in conversation(number)]
    command = [program.with_name("weir-bench"), "3", "1", "0", "-Q", "-r", weir.file("a.pcap", pcap(frames))]
    command += ["-S", weir.file("a.rules", RULE), "--workers", "2", "--set", "output.counters=counters.json"]
    subprocess.run(command, cwd=weir.folder, check=True, capture_output=True)
    counters = json.loads((weir.folder / "counters.json").read_text())
    check_balance(counters)
    assert counters["decoder.pkts"] == 3 * len(frames)
    assert counters["detect.alert"] == FLOWS
    assert counters["worker.handed_over"] == 0
    assert all(worker["decoder.pkts"] for worker in counters["workers"])
