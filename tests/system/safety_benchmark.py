"""Drop rules under load, live and with default settings: pytest -s tests/system/safety_benchmark.py

WEIR_RULES names a rule set to load beside the drop rules, and WEIR_PAGES a folder of HTML to make the long page from.
It needs root, and the packages that `tools/install bench` installs.
"""

import gzip
import os
import re
import signal
import socket
import subprocess
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import pytest

from conftest import ROOT, need
from lab import CLIENT, PATIENCE_S, SERVER, Lab, Sensor, request, wait_until

REQUESTS, CONNECTIONS, DOWNLOADS, PAGE_BYTES = 100, 1000, 16, 8 * 2**20
LOAD_S, DOWNLOAD_S = 20, 120
MARKER = b"harmless-marker-at-the-end"
URI_RULE = 'drop http any any -> any any (http.uri; content:"/forbidden"; sid:1;)\n'
BODY_RULE = f'drop http any any -> any any (flow:to_client; file.data; content:"{MARKER.decode()}"; sid:1;)\n'
NGINX = """
daemon off; master_process off; user root; pid nginx.pid; error_log stderr crit; worker_rlimit_nofile 8192;
events { worker_connections 4096; }
http {
  access_log off; default_type text/html; root .;
  server {
    listen 80 backlog=4096;
    location /forbidden { access_log forbidden.log; return 200; }
    location /long { gzip_static always; }
  }
}
"""


def long_page() -> bytes:
    folder = os.environ.get("WEIR_PAGES")
    files = sorted(Path(folder).rglob("*.html") if folder else (ROOT / "docs").glob("*.md"))
    page = bytearray()
    for text in cycle(file.read_bytes() for file in files if file.is_file()):
        page += text
        if len(page) >= PAGE_BYTES:
            break
    return bytes(page[:PAGE_BYTES])


class Site:
    """client - middle - nginx"""

    def __init__(self, lab: Lab) -> None:
        self.lab, self.folder = lab, lab.folder
        self.client, self.middle, server = map(lab.namespace, ("client", "middle", "server"))
        lab.cable(self.client, "c0", self.middle, "m0")
        lab.cable(server, "s0", self.middle, "m1")
        self.client.host("c0", CLIENT)
        server.host("s0", SERVER)
        (self.folder / "nginx.conf").write_text(NGINX)
        (self.folder / "index.html").write_bytes(long_page()[:16384])
        lab.spawn(server, "nginx", "-e", "stderr", "-p", self.folder, "-c", "nginx.conf")
        wait_until((self.folder / "nginx.pid").exists, "nginx to start")

    def weir(self, rule: str, name: str = "sensor") -> Sensor:
        others = ["-S", str(Path(os.environ["WEIR_RULES"]).resolve())] if "WEIR_RULES" in os.environ else []
        return self.lab.weir(self.middle, rule, *others, "-i", "m0", "-i", "m1", name=name, strict=False)

    def send_forbidden(self, count: int) -> None:
        """The connections stay open, so TCP goes on resending."""

        def send(number: int) -> socket.socket:
            connection = self.client.connect()
            connection.sendall(request(f"/forbidden/{number}"))
            return connection

        with ThreadPoolExecutor(count) as pool:
            for connection in pool.map(send, range(count)):
                self.lab.enter_context(connection)

    @property
    def arrived(self) -> int:
        return len((self.folder / "forbidden.log").read_text().splitlines())

    def download(self, sensor: Sensor, path: str) -> bytes:
        """The body, as far as it comes before the end or the sensor's verdict on this connection."""
        answer, deadline = bytearray(), time.monotonic() + DOWNLOAD_S
        with self.client.connect() as connection:
            connection.sendall(f"GET {path} HTTP/1.1\r\nHost: example.com\r\nConnection: close\r\n\r\n".encode())
            connection.settimeout(3)
            while time.monotonic() < deadline:
                with suppress(TimeoutError):
                    while more := connection.recv(1 << 16):
                        answer += more
                    break
                if connection.getsockname()[1] in blocked_clients(sensor):
                    break
        return bytes(answer.partition(b"\r\n\r\n")[2])


def blocked_clients(sensor: Sensor) -> set[int]:
    """Their ports."""
    alerts = (alert for alert in sensor.alerts if alert["alert"]["signature_id"] == 1)
    return {max(alert["src_port"], alert["dest_port"]) for alert in alerts}


def summary(sensor: Sensor) -> str:
    counters = sensor.stop().counters
    shown = ("decoder.pkts", "capture.", "drop.", "overflow.", "uninspected.")
    return ", ".join(f"{name} {count:,}" for name, count in counters.items() if count and name.startswith(shown))


@pytest.fixture
def site(program, tmp_path):
    need("nginx")
    with Lab(program, tmp_path) as lab:
        yield Site(lab)


def test_the_requests_arrive_when_the_rule_only_alerts(site):
    site.weir(URI_RULE.replace("drop", "alert"))
    site.send_forbidden(REQUESTS)
    wait_until(lambda: site.arrived == REQUESTS, "the requests")


def test_no_forbidden_request_arrives_under_load(site):
    need("wrk")
    sensor = site.weir(URI_RULE)
    words = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{LOAD_S}s", f"--timeout={LOAD_S}s", f"http://{SERVER}/"]
    load = site.lab.spawn(site.client, *words, stdout=subprocess.PIPE, text=True)
    time.sleep(LOAD_S / 10)
    site.send_forbidden(REQUESTS)
    report = load.communicate(timeout=LOAD_S + PATIENCE_S)[0]
    wait_until(lambda: len(blocked_clients(sensor)) + site.arrived >= REQUESTS, "a verdict on each request")
    served = re.findall(r"\d+ requests in.*|Socket errors.*", report)
    print(f"\n{site.arrived} of {REQUESTS} arrived beside {'; '.join(served)}\n{summary(sensor)}")
    assert site.arrived == 0
    assert "Socket errors" not in report


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_no_resend_arrives_across_a_restart(site, how):
    first = site.weir(URI_RULE, "first")
    site.send_forbidden(REQUESTS)
    wait_until(lambda: len(blocked_clients(first)) == REQUESTS, "the first verdicts")
    first.process.send_signal(how)
    first.process.wait(PATIENCE_S)
    second = site.weir(URI_RULE, "second")
    wait_until(lambda: len(blocked_clients(second)) + site.arrived >= REQUESTS, "a verdict on each resend")
    print(f"\n{site.arrived} of {REQUESTS} arrived\n{summary(second)}")
    assert site.arrived == 0


@pytest.mark.parametrize("ending", [b"", MARKER], ids=["honest", "marked"])
def test_parallel_gzip_downloads(site, ending):
    packed = gzip.compress(long_page() + ending, 6)
    (site.folder / "long.gz").write_bytes(packed)
    sensor = site.weir(BODY_RULE)
    started = time.monotonic()
    with ThreadPoolExecutor(DOWNLOADS) as pool:
        bodies = list(pool.map(lambda _: site.download(sensor, "/long"), range(DOWNLOADS)))
    whole, blocked = bodies.count(packed), len(blocked_clients(sensor))
    print(f"\n{whole} of {DOWNLOADS} came whole and {blocked} were blocked, in {time.monotonic() - started:.1f} s")
    print(summary(sensor))
    assert (whole, blocked) == ((0, DOWNLOADS) if ending else (DOWNLOADS, 0))
    assert not any(MARKER in zlib.decompressobj(wbits=31).decompress(body) for body in bodies)
