"""Two pairs of ports in one weir, between a client and a server that are joined by both."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from conftest import Weir
from lab import CLIENT, PAGES, SERVER, Lab, Namespace, WebServer, fetch, request, wait_until

RULES = """
drop http any any -> any any (msg:"answered"; flowbits:isset,bait; http.response_body; content:"hello"; sid:2;)
alert http any any -> any any (msg:"bait"; http.uri; content:"/bait"; flowbits:set,bait; flowbits:noalert; sid:3;)
reject http any any -> any any (msg:"refused"; http.uri; content:"/refused"; sid:4;)
"""
PAIRS = ("-i", "m0", "-i", "m1", "-i", "m2", "-i", "m3")
CLIENT_MAC, SERVER_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"


@dataclass
class Links:
    lab: Lab
    client: Namespace
    middle: Namespace
    web: WebServer


def attach(space: Namespace, prefix: str, mac: str, address: str) -> None:
    """Both links have one MAC address and one IP address, as the members of a bond do."""
    for interface in (f"{prefix}0", f"{prefix}1"):
        space.run("ip", "link", "set", interface, "address", mac)
        space.run("ip", "address", "add", f"{address}/32", "dev", interface)
        space.host(interface)
    with space.entered():
        for scope in Path("/proc/sys/net/ipv4/conf").iterdir():
            (scope / "rp_filter").write_text("0")


def route(space: Namespace, interface: str, address: str, mac: str) -> None:
    space.run("ip", "route", "replace", address, "dev", interface)
    space.run("ip", "neighbour", "replace", address, "lladdr", mac, "dev", interface)


@pytest.fixture
def links(program: Path, tmp_path: Path) -> Iterator[Links]:
    """Requests cross m0 and m1, and answers cross m3 and m2."""
    with Lab(program, tmp_path) as lab:
        client, middle, server = map(lab.namespace, ("client", "middle", "server"))
        for pair in range(2):
            lab.cable(client, f"c{pair}", middle, f"m{2 * pair}")
            lab.cable(server, f"s{pair}", middle, f"m{2 * pair + 1}")
        attach(client, "c", CLIENT_MAC, CLIENT)
        attach(server, "s", SERVER_MAC, SERVER)
        route(client, "c0", SERVER, SERVER_MAC)
        route(server, "s1", CLIENT, CLIENT_MAC)
        yield Links(lab, client, middle, lab.serve(server))


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_match_whose_request_and_response_use_different_pairs_is_blocked(links: Links, workers: str) -> None:
    sensor = links.lab.weir(links.middle, RULES, *PAIRS, "--workers", workers)
    assert "m0 (libpcap) and m1 (libpcap), m2 (libpcap) and m3 (libpcap)" in sensor.output
    assert links.client.run("curl", "-sS", "--noproxy", "*", f"http://{SERVER}/big") == PAGES["/big"]
    with links.client.connect() as baited, links.client.connect() as harmless:
        baited.sendall(request("/bait"))
        wait_until(lambda: sensor.alerts, "the alert")
        fetch(harmless, "/after")
        baited.setblocking(False)
        with pytest.raises(BlockingIOError):
            baited.recv(1)
    assert [(e["alert"]["signature_id"], e["alert"]["action"], e["in_iface"]) for e in sensor.alerts] == [
        (2, "blocked", "m3")
    ]

    ports = {port["name"]: port for port in sensor.ask("status")["ports"]}
    assert ports["m1"]["pkts"] == ports["m2"]["pkts"] == ports["m0"]["sent"] == ports["m3"]["sent"] == 0
    assert ports["m3"]["bytes"] > len(PAGES["/big"]) > ports["m0"]["bytes"]
    assert ports["m3"]["blocked"] > 0 and ports["m1"]["sent"] > 0 and ports["m2"]["sent"] > 0
    assert 'weir_port_received_total{port="2"} 0\n' in sensor.weirctl("metrics")


def test_a_reset_goes_back_by_the_port_that_the_request_came_by(links: Links) -> None:
    route(links.client, "c1", SERVER, SERVER_MAC)
    sensor = links.lab.weir(links.middle, RULES, "--set", "port.first=m0 m2", "--set", "port.second=[m1,m3]")
    with links.client.connect() as connection, pytest.raises(ConnectionResetError):
        fetch(connection, "/refused")
    assert [port["sent"] > 0 for port in sensor.ask("status")["ports"]] == [False, False, True, True]
    assert links.web.paths == []


def test_a_lost_link_takes_down_its_own_pair_only(links: Links) -> None:
    sensor = links.lab.weir(links.middle, RULES, *PAIRS)
    wait_until(lambda: all(port["link"] == "up" for port in sensor.ask("status")["ports"]), "every link")
    links.client.run("ip", "link", "set", "c1", "down")
    wait_until(lambda: "m3 is held down" in sensor.output, "the other port to follow")
    assert [port["link"] for port in sensor.ask("status")["ports"]] == ["up", "up", "down", "held down"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (PAIRS[:6], "two for each inline pair"),
        ((*PAIRS[:6], "-i", "m0"), "port m0 is given twice"),
        (("--set", "port.first=m0 m2"), "port.first names 2 ports and port.second 0"),
        ([word for n in range(18) for word in ("-i", f"m{n}")], "at most 8 pairs"),
    ],
)
def test_ports_that_make_no_pairs_are_refused(weir: Weir, flags: tuple[str, ...], message: str) -> None:
    assert message in weir.command("-S", "/dev/null", *flags, status=2).output
