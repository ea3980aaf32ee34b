"""weir behind the firewall of a router, in network namespaces."""

import hashlib
import signal
import socket
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from conftest import Weir, need
from lab import PAGES, PATIENCE_S, SERVER, Lab, Namespace, Sensor, WebServer, fetch, request, wait_until
from router import INSIDE, INSIDE6, SERVER6, Router, build_router

RULES = """
drop http any any -> any any (msg:"secret"; http.uri; content:"/top-secret"; sid:1;)
reject http any any -> any any (msg:"refused"; http.uri; content:"/refused"; sid:2;)
rejectboth http any any -> any any (msg:"cut"; http.uri; content:"/cut"; sid:3;)
alert tcp any any -> any any (msg:"renamed"; content:"/old-name"; replace:"/new-name"; sid:4;)
drop udp any any -> any any (msg:"datagram"; content:"forbidden"; sid:5;)
reject udp any any -> any any (msg:"unwelcome"; content:"unwelcome"; sid:6;)
"""
QUEUE = ("FORWARD", "-j", "NFQUEUE", "--queue-num", "0")
UDP_PORT = 5000


@dataclass
class Site:
    lab: Lab
    net: Router
    web: WebServer

    def weir(self, *flags: str) -> Sensor:
        return self.lab.weir(self.net.router, RULES, *flags)

    def connect(self) -> socket.socket:
        return self.net.client.connect(INSIDE)

    def download(self, path: str) -> bytes:
        return self.net.client.run("curl", "-sS", "--noproxy", "*", f"http://{SERVER}{path}")

    def socket(self, space: Namespace, family: int = socket.AF_INET, kind: int = socket.SOCK_DGRAM) -> socket.socket:
        with space.entered():
            made = self.lab.enter_context(socket.socket(family, kind))
        made.settimeout(PATIENCE_S)
        return made

    def datagrams(self) -> "tuple[socket.socket, socket.socket]":
        sender, receiver = self.socket(self.net.client), self.socket(self.net.server)
        receiver.bind((SERVER, UDP_PORT))
        sender.connect((SERVER, UDP_PORT))
        return sender, receiver

    def waiting(self) -> int:
        """Packets that the kernel still holds for a verdict."""
        table = self.net.router.run("cat", "/proc/net/netfilter/nfnetlink_queue")
        return sum(int(line.split()[2]) for line in table.splitlines())


@pytest.fixture
def site(program: Path, tmp_path: Path) -> Iterator[Site]:
    need("iptables")
    with Lab(program, tmp_path) as lab:
        net = build_router(lab)
        yield Site(lab, net, lab.serve(net.server))


@pytest.mark.parametrize(
    "flags",
    [("-q", "0", "-q", "1"), ("-q", "0:1", "--workers", "3"), ("--set", "nfq.queues=[0,1]", "--set", "nfq.gso=no")],
    ids=" ".join,
)
def test_a_download_passes_and_an_attack_does_not(site: Site, flags: tuple[str, ...]) -> None:
    site.net.firewall("FORWARD", "-j", "NFQUEUE", "--queue-balance", "0:1")
    sensor = site.weir(*flags)
    assert site.download("/big") == PAGES["/big"]
    with site.connect() as attack, site.connect() as harmless:
        attack.sendall(request("/top-secret"))
        wait_until(lambda: sensor.alerts, "the alert")
        fetch(harmless, "/after")
    wait_until(lambda: not site.waiting(), "a verdict for every packet")
    run = sensor.stop()
    assert site.web.paths == ["/big", "/after"]
    assert [(e["alert"]["signature_id"], e["alert"]["action"]) for e in run.alerts] == [(1, "blocked")]
    merged = run.counters["decoder.bytes"] / run.counters["decoder.pkts"] > 1500
    assert merged == ("nfq.gso=no" not in flags)


def test_200_megabytes_pass_whole(site: Site, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(PAGES, "/huge", PAGES["/big"] * 100)
    site.net.firewall(*QUEUE)
    site.weir("-q", "0")
    assert hashlib.sha1(site.download("/huge")).digest() == hashlib.sha1(PAGES["/huge"]).digest()


@pytest.mark.parametrize("flags", [(), ("--user", "nobody")], ids=["root", "nobody"])
def test_reject_resets_the_sender_even_if_the_reset_is_queued(site: Site, flags: tuple[str, ...]) -> None:
    site.net.firewall(*QUEUE)
    site.net.firewall("OUTPUT", *QUEUE[1:])
    folder = site.lab.folder / "sensor"
    folder.mkdir()
    folder.chmod(0o777)
    (folder / "test.rules").write_text(RULES)
    site.lab.weir(site.net.router, None, "-q", "0", *flags)
    with site.connect() as connection, pytest.raises(ConnectionResetError):
        fetch(connection, "/refused")
    sender, _ = site.datagrams()
    sender.send(b"unwelcome")
    with pytest.raises(OSError, match="No route to host"):
        sender.recv(1)
    assert site.web.paths == []


def test_rejectboth_resets_both_ends_over_ipv6(site: Site) -> None:
    site.net.add_ipv6()
    site.net.firewall(*QUEUE, program="ip6tables")
    site.weir("-q", "0")
    listener = site.socket(site.net.server, socket.AF_INET6, socket.SOCK_STREAM)
    listener.bind((SERVER6, 8080))
    listener.listen()
    client = site.socket(site.net.client, socket.AF_INET6, socket.SOCK_STREAM)
    client.bind((INSIDE6, 0))
    client.connect((SERVER6, 8080))
    with listener.accept()[0] as accepted:
        accepted.settimeout(PATIENCE_S)
        client.sendall(request("/cut"))
        for end in (client, accepted):
            with pytest.raises(ConnectionResetError):
                end.recv(1)


@pytest.mark.parametrize("padding", [0, 5000], ids=["plain", "merged"])
def test_replace_changes_what_arrives(site: Site, padding: int) -> None:
    site.net.firewall(*QUEUE)
    site.net.router.run("ethtool", "-K", "r1", "tx", "off")  # so that the server verifies checksums
    site.weir("-q", "0")
    with site.connect() as connection:
        fetch(connection, "/old-name" + "x" * padding)
    assert site.web.paths == ["/new-name" + "x" * padding]


def test_fragments_wait_for_their_datagram(site: Site) -> None:
    site.net.firewall(*QUEUE)
    sensor = site.weir("-q", "0")
    sender, receiver = site.datagrams()
    sender.send(bytes(1468) + b"forbidden" + bytes(3000))
    sender.send(harmless := bytes(1468) + b"permitted" + bytes(3000))
    assert receiver.recv(65535) == harmless
    wait_until(lambda: not site.waiting(), "a verdict for every fragment")
    assert sensor.stop().counters["drop.rule"] == 4


@pytest.mark.parametrize("fail_open", [False, True], ids=["closed", "open"])
def test_a_full_queue_is_counted_and_survived(site: Site, fail_open: bool) -> None:
    site.net.firewall(*QUEUE)
    sensor = site.weir("-q", "0", "--set", "port.descriptors=64", "--set", f"nfq.fail-open={fail_open}")
    sender, receiver = site.datagrams()
    sensor.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: ") T " in Path(f"/proc/{sensor.process.pid}/stat").read_text(), "weir to pause")
    for _ in range(2000):
        sender.send(bytes(1000))
    receiver.setblocking(False)
    if fail_open:
        assert receiver.recv(2000) == bytes(1000)
    else:
        with pytest.raises(BlockingIOError):
            receiver.recv(2000)
    sensor.process.send_signal(signal.SIGCONT)
    assert site.download("/big") == PAGES["/big"]
    assert (sensor.stop().counters["capture.kernel_drops"] > 1000) != fail_open


@pytest.mark.parametrize("skips_marked", [True, False], ids=["as documented", "queued again"])
def test_repeat_mode_marks_packets_and_runs_the_rest_of_the_chain(site: Site, skips_marked: bool) -> None:
    site.net.firewall("FORWARD", "-p", "udp", "-m", "mark", "--mark", "0x10/0x30", "-j", "DROP")
    site.net.firewall("FORWARD", *(("-m", "mark", "!", "--mark", "0x10/0x30") if skips_marked else ()), *QUEUE[1:])
    site.weir("-q", "0", "--set", "nfq.mode=repeat", "--set", "nfq.repeat-mark=0x10", "--set", "nfq.repeat-mask=48")
    sender, receiver = site.datagrams()
    sender.send(b"stopped by the firewall")
    assert site.download("/big") == PAGES["/big"]
    receiver.setblocking(False)
    with pytest.raises(BlockingIOError):
        receiver.recv(100)


def test_route_mode_hands_packets_to_a_second_program(site: Site) -> None:
    site.net.firewall(*QUEUE)
    site.weir("-q", "0", "--set", "nfq.mode=route", "--set", "nfq.route-queue=7")
    rule = 'alert http any any -> any any (msg:"seen"; http.uri; content:"/page"; sid:9;)'
    second = site.lab.weir(site.net.router, rule, "-q", "7", name="second")
    with site.connect() as connection:
        fetch(connection, "/page")
    assert second.stop().sids == [9]


def test_a_queue_that_another_program_has_is_named(site: Site, program: Path) -> None:
    site.weir("-q", "3")
    for flags, message in (((), "cannot take queue 3"), (("--preflight",), "another program has queue 3")):
        words = site.net.router.command(program, "-q", "3", "-S", "/dev/null", *flags)
        done = subprocess.run(
            words, capture_output=True, text=True, cwd=site.lab.folder, timeout=PATIENCE_S, check=False
        )
        assert done.returncode == 1 and message in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("-q", "zero"), "not a queue number"),
        (("-q", "65536"), "not a queue number"),
        (("-q", "0:2", "-q", "1"), "queue 1 is given twice"),
        (("-q", "0:64"), "at most 64 queues"),
        (("-q", "0", "-i", "m0"), "does not go with -r or -i"),
        (("-q", "2", "--set", "nfq.mode=route"), "which weir reads itself"),
        (("-q", "0", "--set", "nfq.mode=repeat", "--set", "nfq.repeat-mark=2"), "every packet would count"),
    ],
)
def test_wrong_queues_are_refused(weir: Weir, flags: tuple[str, ...], message: str) -> None:
    assert message in weir.command("-T", "-S", "/dev/null", *flags, status=2).output
