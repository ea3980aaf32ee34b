"""Traffic that goes on while weir is replaced, and a weir that is followed from one process to the next."""

import os
import select
import signal
import socket
import ssl
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import pytest

from lab import CLIENT, PAGES, PATIENCE_S, SERVER, Lab, Namespace, Sensor, WebServer, fetch, request, wait_until
from router import INSIDE, build_router

RULES = """
drop http any any -> any any (msg:"secret"; http.uri; content:"/top-secret"; sid:1;)
drop http any any -> any any (msg:"poison"; http.response_body; content:"a poisoned page"; sid:2;)
pass tls any any -> any 443 (msg:"allowed"; tls.sni; content:"allowed.example"; sid:3;)
drop tcp any any <> any 443 (msg:"default"; flow:established; sid:4;)
alert tls any any -> any 8443 (tls.sni; content:"allowed.example"; flowbits:set,allowed; flowbits:noalert; sid:5;)
drop tcp any 8443 -> any any (msg:"default by flowbit"; dsize:>0; flowbits:isnotset,allowed; sid:6;)
"""
DRIVERS = ["libpcap", "net_af_xdp", "netfilter"]
PING_PORT, PING_INTERVAL_S = 7, 0.01


class Service:
    """A running weir, whose process changes."""

    def __init__(self, lab: Lab, sensor: Sensor) -> None:
        self.sensor = sensor
        self.process = os.pidfd_open(sensor.process.pid)
        lab.callback(self.close)

    def await_exit(self) -> None:
        assert select.select([self.process], [], [], PATIENCE_S)[0], "the process has not ended"

    def upgrade(self) -> str:
        report = self.sensor.weirctl("upgrade")
        successor = os.pidfd_open(self.sensor.ask("status")["pid"])
        self.await_exit()
        os.close(self.process)
        self.process = successor
        return report

    def close(self) -> None:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(self.process, signal.SIGTERM)
        self.await_exit()
        os.close(self.process)
        assert "Sanitizer" not in self.sensor.output


@dataclass
class Wire:
    lab: Lab
    client: Namespace
    middle: Namespace
    server: Namespace
    source: str
    web: WebServer
    service: Service

    def connect(self, port: int = 80) -> socket.socket:
        with self.client.entered():
            connection = socket.create_connection((SERVER, port), PATIENCE_S, (self.source, 0))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self.lab.enter_context(connection)


def build_wire(lab: Lab, driver: str, *flags: str) -> Wire:
    folder = lab.folder / "sensor"
    folder.mkdir()
    folder.chmod(0o777)
    (folder / "test.rules").write_text(RULES)
    if driver == "netfilter":
        net = build_router(lab)
        net.firewall("FORWARD", "-j", "NFQUEUE")
        client, middle, server, source, ports = net.client, net.router, net.server, INSIDE, ["-q", "0"]
    else:
        client, middle, server = map(lab.namespace, ("client", "middle", "server"))
        source, ports = CLIENT, ["-i", "m0", "-i", "m1"]
        for host, name, port, address in ((client, "c0", "m0", CLIENT), (server, "s0", "m1", SERVER)):
            lab.cable(host, name, middle, port)
            host.host(name, address)
            middle.run("ethtool", "-K", port, "rxvlan", "off" if driver == "net_af_xdp" else "on")
    sensor = lab.weir(middle, None, *ports, *flags)
    if "AF_XDP failed" in sensor.output:
        pytest.skip("AF_XDP is not allowed here")
    assert f"({driver})" in sensor.output
    return Wire(lab, client, middle, server, source, lab.serve(server), Service(lab, sensor))


class Background:
    """Repeats a step in a thread, until it is stopped or the step fails."""

    def __init__(self, lab: Lab, step: Callable[[], None]) -> None:
        self.steps = 0
        self.failure: Exception | None = None
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self.repeat, args=(step,), daemon=True)
        self.thread.start()
        lab.callback(self.stopping.set)

    def repeat(self, step: Callable[[], None]) -> None:
        try:
            while not self.stopping.is_set():
                step()
                self.steps += 1
        except Exception as failure:
            self.failure = failure

    def stop(self) -> None:
        """Once it has shown that it still works."""
        steps = self.steps
        wait_until(lambda: self.steps > steps + 1 or self.failure, "traffic to go on")
        self.stopping.set()
        self.thread.join(PATIENCE_S)
        assert not self.failure, self.failure


class Pings(Background):
    """Numbered datagrams, with the time at which each reached the server's kernel."""

    SO_TIMESTAMP = 29

    def __init__(self, lab: Lab, client: Namespace, server: Namespace) -> None:
        self.arrivals: list[tuple[int, float]] = []
        with server.entered():
            self.receiver = lab.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        with client.entered():
            self.sender = lab.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        self.receiver.setsockopt(socket.SOL_SOCKET, self.SO_TIMESTAMP, 1)
        self.receiver.bind((SERVER, PING_PORT))
        self.receiver.setblocking(False)
        super().__init__(lab, self.ping)

    def ping(self) -> None:
        self.sender.sendto(b"%d" % self.steps, (SERVER, PING_PORT))
        time.sleep(PING_INTERVAL_S)
        with suppress(BlockingIOError):
            while True:
                number, [(_, _, stamp)], _, _ = self.receiver.recvmsg(100, 100)
                seconds, microseconds = memoryview(stamp).cast("q")
                self.arrivals.append((int(number), seconds + microseconds / 1e6))

    @property
    def longest_gap_s(self) -> float:
        return max(later - earlier for (_, earlier), (_, later) in pairwise(self.arrivals))

    def stop(self) -> None:
        super().stop()
        numbers = [number for number, _ in self.arrivals]
        assert numbers and numbers == sorted(set(numbers)), "a frame came twice, or out of order"


class Download(Background):
    """One page after another on one connection, read slowly enough that each upgrade falls into a body."""

    def __init__(self, wire: Wire) -> None:
        self.connection = wire.connect()
        self.answers = self.connection.makefile("rb")
        super().__init__(wire.lab, self.download)

    def download(self) -> None:
        self.connection.sendall(request("/big"))
        while (line := self.answers.readline()) != b"\r\n":
            assert line, "the connection was closed"
        page, part = PAGES["/big"], 100_000
        for at in range(0, len(page), part):
            assert self.answers.read(part) == page[at : at + part]
            time.sleep(0.005)


def open_tls(wire: Wire, port: int) -> tuple[ssl.SSLSocket, ssl.SSLSocket]:
    """Both ends of a connection that the rules allow by its server name."""
    key = wire.lab.folder / "server.pem"
    if not key.exists():
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=allowed.example"
        subprocess.run([*make.split(), "-keyout", key, "-out", key], check=True, capture_output=True)
    serving, asking = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context(cafile=key)
    serving.load_cert_chain(key)
    with wire.server.entered(), socket.create_server((SERVER, port)) as listener:
        plain = wire.connect(port)
        accepted = listener.accept()[0]
    accepted.settimeout(PATIENCE_S)
    server = wire.lab.enter_context(serving.wrap_socket(accepted, server_side=True, do_handshake_on_connect=False))
    handshake = threading.Thread(target=server.do_handshake)
    handshake.start()
    client = wire.lab.enter_context(asking.wrap_socket(plain, server_hostname="allowed.example"))
    handshake.join()
    return client, server


def assert_talks(ends: tuple[ssl.SSLSocket, ssl.SSLSocket]) -> None:
    for sender, receiver in (ends, ends[::-1]):
        sender.sendall(b"still here")
        assert receiver.recv(100) == b"still here"


def upgrade_under_traffic(wire: Wire, times: int) -> Pings:
    """Checks all but the time that it takes."""
    secured = [open_tls(wire, port) for port in (443, 8443)]
    for ends in secured:
        assert_talks(ends)
    pings, downloads = Pings(wire.lab, wire.client, wire.server), [Download(wire), Download(wire)]
    attack, sensor = request("/top-secret"), wire.service.sensor
    for done in range(times):
        # One is blocked before, and resent after; one is cut in two by the upgrade; one follows a harmless request.
        blocked, split, kept = wire.connect(), wire.connect(), wire.connect()
        blocked.sendall(attack)
        split.sendall(attack[:10])
        fetch(kept, "/before")
        wire.service.upgrade()
        split.sendall(attack[10:])
        fetch(kept, "/after")
        kept.sendall(attack)
        wait_until(lambda expected=3 * (done + 1): len(sensor.alerts) >= expected, "three alerts")
    for ends in secured:
        assert_talks(ends)
    for traffic in (*downloads, pings):
        traffic.stop()
    assert "/top-secret" not in wire.web.paths
    assert [event["alert"]["signature_id"] for event in sensor.alerts] == [1] * 3 * times
    return pings
