"""Traffic that is cut up, or that crowds the flow table, changes no alert."""

import pytest

import bodies
from blocking import FORBIDDEN, HARMLESS, RULE, visit
from conftest import check_balance
from crowd import FLAT, measure
from traffic import CLIENT6, SERVER6, ethernet, pcap, read_pcap, udp
from traffic.recut import CUTTERS, recut

RULES = (
    RULE.replace("drop", "alert")
    + 'alert tcp any any -> any any (content:"GET"; depth:3; content:"www.example"; distance:0; sid:2;)\n'
    + 'alert udp any any -> any any (content:"across several fragments"; sid:3;)\n'
)


@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.parametrize("cutter", CUTTERS)
def test_other_packets_give_the_same_alerts(weir, cutter, inline):
    frames = visit(FORBIDDEN).frames + visit(HARMLESS, client=CLIENT6, server=SERVER6).frames
    frames.append(ethernet(udp(b"a datagram that lies across several fragments", dport=9)))
    capture = recut(pcap(frames), CUTTERS[cutter])
    assert len(read_pcap(capture)) > len(frames) + 8
    run = weir(RULES, capture, inline=inline)
    assert run.sids == [1, 2, 2, 3]
    assert run.counters["worker.forwarded"] == len(read_pcap(capture))


def test_a_flood_of_syns_displaces_only_itself(program):
    result = measure(program, 5000, 200_000, ["--set", "flow.capacity=8001"])
    check_balance(result.counters)
    assert result.sids == [900001]
    assert result.counters["flow.evicted"] + result.counters["flow.no_room"] == 197_000
    assert result.resident[2] <= FLAT * result.resident[1]


@pytest.mark.parametrize("is_marked", [False, True])
@pytest.mark.parametrize("is_gzip", [False, True])
def test_thousands_of_bodies_under_way_are_all_inspected(program, is_gzip, is_marked):
    result = bodies.measure(program, 3000, is_gzip, is_marked, ["--set", "memory=256mb"])
    assert (result.stopped, result.other_drops) == (3000 * is_marked, 0)
    assert result.counters["uninspected.packets"] == 0
