"""The package under its systemd unit, on DPDK's PCI drivers. tools/guest prepares the guest, and runs these."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from lab import CLIENT, PAGES, SERVER, Lab, Namespace, WebServer, fetch, request
from machine import CARDS, GUEST_PATIENCE_S, MTU, ROUTED, Card, Guest
from router import INSIDE
from upgrades import Pings

RULES_FILE, EVE = "/var/lib/weir/rules/test.rules", "/var/log/weir/eve.json"
RULES = """drop http any any -> any any (msg:"secret"; http.uri; content:"/top-secret"; sid:1;)
reject http any any -> any any (msg:"refused"; http.uri; content:"/refused"; sid:2;)"""
# The guest has one processor, so workers must not spin.
SETTINGS = "workers: {idle: sleep, nap-us: 20000}\nmemory: 64mb\nflow: {capacity: 65536}"
MORE_CLIENTS = [f"10.9.0.{n}" for n in range(3, 9)]

each_card = pytest.mark.parametrize("card", CARDS, ids=lambda card: card.name)


@dataclass
class Wire:
    client: Namespace
    server: Namespace
    web: WebServer

    def set_mtu(self, mtu: int) -> None:
        self.client.run("ip", "link", "set", "c0", "mtu", str(mtu))
        self.server.run("ip", "link", "set", "s0", "mtu", str(mtu))

    def download(self, source: str = CLIENT) -> None:
        curl = ("curl", "-sS", "--noproxy", "*", "--interface", source)
        assert self.client.run(*curl, f"http://{SERVER}/big") == PAGES["/big"]

    def assert_refused(self, path: str, source: str = CLIENT) -> None:
        with self.client.connect(source) as connection, pytest.raises(ConnectionResetError):
            fetch(connection, path)
        assert path not in self.web.paths


def eventually(guest: Guest, condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + GUEST_PATIENCE_S / 2
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}\n{guest.journal()}"
        time.sleep(0.5)


@pytest.fixture(scope="module")
def guest(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Guest]:
    with Lab(Path("weir"), tmp_path_factory.mktemp("guest")) as lab:
        made = Guest(lab)
        made.run("modprobe vfio-pci; cp /etc/weir/weir.yaml /etc/weir/packaged.yaml")
        for address in (address for card in CARDS for address in card.addresses):
            device = f"/sys/bus/pci/devices/{address}"
            made.run(f"echo vfio-pci >{device}/driver_override")
            made.run(f"[ ! -e {device}/driver ] || echo {address} >{device}/driver/unbind")
            made.run(f"echo {address} >/sys/bus/pci/drivers_probe")
        yield made


@pytest.fixture(scope="module")
def wires(guest: Guest) -> dict[Card, Wire]:
    made = {}
    for card in [*CARDS, ROUTED]:
        client = guest.plug(f"{card.name}0", f"{card.name}-client", "c0")
        server = guest.plug(f"{card.name}1", f"{card.name}-server", "s0")
        client.host("c0", *([INSIDE] if card is ROUTED else [CLIENT, *MORE_CLIENTS]))
        server.host("s0", SERVER)
        made[card] = Wire(client, server, guest.lab.serve(server))
    return made


def ports_of(*cards: Card) -> str:
    first, second = ([card.addresses[side] for card in cards] for side in range(2))
    return f"port: {{first: {json.dumps(first)}, second: {json.dumps(second)}}}"


def configure(guest: Guest, *sections: str) -> None:
    """The packaged configuration, with more on top. Only root and weir may read it."""
    guest.run(f"systemctl stop weir; systemctl reset-failed; rm -f {EVE}* /var/log/weir/weir.state")
    for n, section in enumerate((SETTINGS, *sections)):
        guest.write(f"/etc/weir/{n}.yaml", section)
    names = ", ".join(f"{n}.yaml" for n in range(1 + len(sections)))
    guest.write("/etc/weir/weir.yaml", f"include: [packaged.yaml, {names}]")
    guest.write(RULES_FILE, RULES)
    guest.run("chown weir:weir /etc/weir/*.yaml; chmod 640 /etc/weir/*.yaml")


def start(guest: Guest, *sections: str) -> None:
    configure(guest, *sections)
    guest.run("systemctl start weir")


def status(guest: Guest) -> dict:
    return json.loads(guest.run("weirctl --json status"))


def links(guest: Guest) -> list[str]:
    return [port["link"] for port in status(guest)["ports"]]


def assert_blocks(guest: Guest, wire: Wire, source: str = CLIENT) -> None:
    with wire.client.connect(source) as attack:
        attack.sendall(request("/top-secret"))
        port = attack.getsockname()[1]
        eventually(guest, lambda: guest.attempt(f"grep -q '\"src_port\":{port},.*blocked' {EVE}")[0] == 0, "the alert")
    wire.assert_refused("/refused", source)
    assert "/top-secret" not in wire.web.paths


def assert_upgrades(guest: Guest, wire: Wire, command: str, source: str = CLIENT) -> None:
    """A request that the upgrade cuts in two is still refused, and systemd follows the new process."""
    before = status(guest)["pid"]
    pings = Pings(guest.lab, wire.client, wire.server)
    with wire.client.connect(source) as connection:
        connection.sendall(request("/refused")[:8])
        report = guest.run(command)
        assert "has taken over" in report, report + guest.journal()
        connection.sendall(request("/refused")[8:])
        with pytest.raises(ConnectionResetError):
            connection.recv(1)
    wire.download(source)
    pings.stop()
    print(f"the wire paused for {pings.longest_gap_s:.1f} s, on an emulated processor")
    eventually(guest, lambda: guest.attempt(f"test -d /proc/{before}")[0], "the old process to end")
    service = guest.run("systemctl show --property MainPID,NRestarts,ActiveState weir").split()
    assert sorted(service) == ["ActiveState=active", f"MainPID={status(guest)['pid']}", "NRestarts=0"]


@each_card
def test_an_upgrade(guest: Guest, wires: dict[Card, Wire], card: Card) -> None:
    start(guest, ports_of(card))
    assert_upgrades(guest, wires[card], "dpkg --install /weir.deb" if card is CARDS[0] else "weirctl upgrade")


def test_preflight_passes_and_notices_a_missing_driver(guest: Guest) -> None:
    configure(guest, ports_of(CARDS[0]))
    preflight = "weir -c /etc/weir/weir.yaml --preflight"
    assert "FAULT" not in guest.run(preflight)
    plugins = "/usr/lib/x86_64-linux-gnu/dpdk/pmds-*/"
    guest.run(f"mkdir /away; mv {plugins}librte_net_e1000* /away")
    code, text = guest.attempt(preflight)
    guest.run(f"mv /away/* {plugins}; rmdir /away")
    assert code == 1 and "DPDK has no driver for 0000:01:00.0" in text


@each_card
def test_one_worker_and_a_lost_link(guest: Guest, wires: dict[Card, Wire], card: Card) -> None:
    start(guest, ports_of(card))
    assert [port["driver"] for port in status(guest)["ports"]] == [card.driver] * 2
    wires[card].set_mtu(1500)
    wires[card].download()
    assert_blocks(guest, wires[card])

    guest.set_link(f"{card.name}0", up=False)
    eventually(guest, lambda: links(guest)[0] == "down", "the link to go")
    print(f"with the first cable out, the links are {links(guest)}")
    guest.set_link(f"{card.name}0", up=True)
    eventually(guest, lambda: links(guest) == ["up", "up"], "the links to come back")
    wires[card].download()
    assert "Permission denied" not in guest.journal()


@each_card
def test_two_workers_and_jumbo_frames(guest: Guest, wires: dict[Card, Wire], card: Card) -> None:
    start(guest, ports_of(card), f"workers: {{count: 2}}\nport: {{mtu: {MTU}}}")
    wires[card].set_mtu(MTU)
    for source in MORE_CLIENTS:
        wires[card].download(source)
    assert_blocks(guest, wires[card])
    wires[card].set_mtu(1500)
    answers = status(guest)["ports"][1]
    assert answers["bytes"] / answers["pkts"] > MTU / 2
    workers = json.loads(guest.run("weirctl --json dump-counters"))["threads"].values()
    assert [worker["flow"]["opened"] > 0 for worker in workers] == [True, True]


def test_three_pairs_reload_logrotate_and_the_watchdog(guest: Guest, wires: dict[Card, Wire]) -> None:
    start(guest, ports_of(*CARDS))
    for card in CARDS:
        wires[card].download()
    wire = wires[CARDS[0]]

    guest.write(RULES_FILE, RULES + '\nreject http any any -> any any (http.uri; content:"/new"; sid:3;)')
    guest.run("systemctl reload weir")
    wire.assert_refused("/new")

    eventually(guest, lambda: guest.attempt(f"test -s {EVE}")[0] == 0, "the alert")
    guest.run(f"logrotate --force /etc/logrotate.d/weir; test -s {EVE}.1")
    assert_blocks(guest, wire)

    pid = status(guest)["pid"]
    guest.run(f"kill -STOP {pid}")
    eventually(guest, lambda: "Watchdog timeout" in guest.journal(), "the watchdog")
    eventually(
        guest, lambda: f'"pid":{pid},' not in guest.attempt("weirctl --json status")[1].replace(" ", ""), "its end"
    )
    eventually(guest, lambda: guest.attempt("systemctl is-active weir")[0] == 0, "the restart")
    assert status(guest)["pid"] != pid
    wire.download()


def test_the_nftables_recipe(guest: Guest, wires: dict[Card, Wire]) -> None:
    wire = wires[ROUTED]
    for address, gateway, host in zip(
        ROUTED.addresses, ("10.8.0.254", "10.9.0.254"), (wire.client, wire.server), strict=True
    ):
        interface = guest.run(f"ls /sys/bus/pci/devices/{address}/virtio*/net").strip()
        guest.run(f"ip address add {gateway}/24 dev {interface}; ip link set {interface} up")
        host.run("ip", "route", "add", "default", "via", gateway)
    manual = (Path(__file__).parents[2] / "docs" / "nfqueue.md").read_text()
    guest.run("\n".join(line for line in manual.splitlines() if line.startswith("    nft ")))
    guest.run("echo 1 >/proc/sys/net/ipv4/ip_forward")
    start(guest, "nfq: {queues: 0}")
    wire.download(INSIDE)
    assert_blocks(guest, wire, INSIDE)
    assert_upgrades(guest, wire, "weirctl upgrade", INSIDE)
