"""Network namespaces joined by veth, with weir and real programs inside. Nothing touches the machine's interfaces."""

import ctypes
import json
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random
from typing import Any

import pytest

from conftest import Run, check_balance

CLONE_NEWNET = 0x40000000
PATIENCE_S = 30
CLIENT, SERVER = "10.9.0.1", "10.9.0.2"
PAGES = {"/big": Random(1).randbytes(2_000_000)}
SMALL_PAGE = b"hello"
KNOWN_LEAKS = {"LSAN_OPTIONS": f"suppressions={Path(__file__).parents[1] / 'lsan.supp'}:print_suppressions=0"}


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


def _enter(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns")


class Namespace:
    def __init__(self, name: str) -> None:
        self.name = name

    def command(self, *words: str | Path) -> list[str | Path]:
        return ["ip", "netns", "exec", self.name, *words]

    def run(self, *words: str | Path, **options: Any) -> bytes:
        return subprocess.run(
            self.command(*words), check=True, stdout=subprocess.PIPE, timeout=PATIENCE_S, **options
        ).stdout

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Sockets that this thread makes meanwhile belong to the namespace."""
        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{self.name}") as away:
            _enter(away.fileno())
            try:
                yield
            finally:
                _enter(home.fileno())

    def host(self, interface: str, *addresses: str) -> None:
        """Its frames are as a wire would carry them: finished checksums, and no longer than the MTU."""
        for address in addresses:
            self.run("ip", "address", "add", f"{address}/24", "dev", interface)
        self.run("ethtool", "-K", interface, "tx", "off")

    def connect(self, source: str = CLIENT) -> socket.socket:
        with self.entered():
            connection = socket.create_connection((SERVER, 80), PATIENCE_S, (source, 0))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection


class Sensor:
    """A running weir."""

    def __init__(self, program: Path, process: subprocess.Popen, folder: Path) -> None:
        self.program = program
        self.process = process
        self.folder = folder

    @property
    def output(self) -> str:
        return (self.folder / "output").read_text()

    @property
    def events(self) -> list[dict[str, Any]]:
        whole_lines = (self.folder / "eve.json").read_bytes().split(b"\n")[:-1]
        return [json.loads(line) for line in whole_lines]

    @property
    def alerts(self) -> list[dict[str, Any]]:
        return [event for event in self.events if event["event_type"] == "alert"]

    def weirctl(self, *words: str, status: int = 0) -> str:
        done = subprocess.run(
            [self.program.with_name("weirctl"), *words],
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
            check=False,
        )
        assert done.returncode == status and "Sanitizer" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    def ask(self, *words: str) -> Any:
        return json.loads(self.weirctl("--json", *words))

    def stop(self, how: int = signal.SIGTERM) -> Run:
        self.process.send_signal(how)
        run = Run(self.process.wait(PATIENCE_S), self.output, self.folder)
        assert run.status == 0 and "Sanitizer" not in run.output, run.output
        check_balance(run.counters)
        return run

    def finish(self) -> None:
        """Checks the balance however the run ended, unless it was killed or never got as far as traffic."""
        if self.process.poll() is None or self.process.returncode == 0:
            self.stop()
        elif (self.folder / "counters.json").exists():
            check_balance(Run(self.process.returncode, self.output, self.folder).counters)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        self.server.paths.append(self.path)
        page = PAGES.get(self.path, SMALL_PAGE)
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(page), page))


class WebServer(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__((SERVER, 80), Handler)
        self.paths: list[str] = []

    def server_bind(self) -> None:
        self.socket.bind(self.server_address)  # without the base class's look-up of its own name

    def handle_error(self, *_: object) -> None:
        """Connections are reset on purpose."""


def request(path: str) -> bytes:
    return f"GET {path} HTTP/1.1\r\nHost: example.com\r\n\r\n".encode()


def fetch(connection: socket.socket, path: str) -> None:
    connection.sendall(request(path))
    answer = b""
    while not answer.endswith(SMALL_PAGE):
        more = connection.recv(4096)
        assert more, "the connection was closed"
        answer += more


class Lab(ExitStack):
    """Undoes all that it made when it is closed."""

    def __init__(self, program: Path, folder: Path) -> None:
        super().__init__()
        self.program = program
        self.folder = folder

    def namespace(self, role: str) -> Namespace:
        space = Namespace(f"weir-{os.getpid()}-{role}")
        made = subprocess.run(["ip", "netns", "add", space.name], capture_output=True, text=True, check=False)
        if made.returncode:
            pytest.skip(f"network namespaces are not allowed here: {made.stderr.strip()}")
        self.callback(subprocess.run, ["ip", "netns", "delete", space.name], check=True)
        with space.entered():  # IPv6 would send frames of its own accord
            Path("/proc/sys/net/ipv6/conf/default/disable_ipv6").write_text("1")
        return space

    def cable(self, a: Namespace, a_name: str, b: Namespace, b_name: str, mtu: int = 1500) -> None:
        a.run("ip", "link", "add", a_name, "type", "veth", "peer", "name", b_name, "netns", b.name)
        for space, name in ((a, a_name), (b, b_name)):
            space.run("ip", "link", "set", name, "mtu", str(mtu), "up")

    def hosts_in_a_row(self) -> tuple[Namespace, Namespace, Namespace]:
        """A client, a place for weir between m0 and m1, and a server."""
        client, middle, server = (self.namespace(role) for role in ("client", "middle", "server"))
        self.cable(client, "c0", middle, "m0")
        self.cable(server, "s0", middle, "m1")
        client.host("c0", CLIENT)
        server.host("s0", SERVER)
        return client, middle, server

    def spawn(self, space: Namespace, *words: str | Path, **options: Any) -> subprocess.Popen:
        process = self.enter_context(subprocess.Popen(space.command(*words), **options))
        self.callback(process.kill)
        return process

    def serve(self, space: Namespace) -> WebServer:
        with space.entered():
            server = self.enter_context(WebServer())
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.callback(server.shutdown)
        return server

    def weir(
        self,
        space: Namespace,
        rules: str | None,
        *flags: str,
        name: str = "sensor",
        until: str = "ready:",
        strict: bool = True,
    ) -> Sensor:
        """With None for `rules`, the caller has made the folder and its test.rules."""
        folder = self.folder / name
        if rules is not None:
            folder.mkdir()
            (folder / "test.rules").write_text(rules)
        flags = ("--set", "output.counters=counters.json", "--set", f"sensor-name={name}", *flags)
        with (folder / "output").open("w") as output:
            words = [self.program, "-S", "test.rules", *(["--init-errors-fatal"] if strict else []), *flags]
            process = self.spawn(space, *words, cwd=folder, env=os.environ | KNOWN_LEAKS, stdout=output, stderr=output)
        sensor = Sensor(self.program, process, folder)
        wait_until(lambda: until in sensor.output or sensor.process.poll() is not None, "weir to start")
        assert sensor.process.poll() is None, sensor.output
        self.callback(sensor.finish)
        return sensor
