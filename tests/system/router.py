"""A client and a server with a Linux router between them, each in a network namespace."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from lab import SERVER, Lab, Namespace

INSIDE, INSIDE6, SERVER6 = "10.8.0.1", "fd00:8::1", "fd00:9::2"


def set_sysctl(space: Namespace, name: str, value: str) -> None:
    with space.entered():
        Path("/proc/sys/net", name).write_text(value)


@dataclass
class Router:
    client: Namespace
    router: Namespace
    server: Namespace

    def firewall(self, *rule: str, program: str = "iptables") -> None:
        """Debian's iptables has two back ends, and a kernel may serve only one."""
        for backend in ("nft", "legacy"):
            done = subprocess.run(
                self.router.command(f"{program}-{backend}", "-A", *rule), capture_output=True, check=False
            )
            if not done.returncode:
                return
        pytest.skip(f"this kernel's firewall lacks something: {done.stderr.decode().strip()}")

    def join(self, host: Namespace, interface: str, address: str, gateway_interface: str, gateway: str) -> None:
        prefix, flags = ("64", ["nodad"]) if ":" in address else ("24", [])
        host.run("ip", "address", "add", f"{address}/{prefix}", "dev", interface, *flags)
        self.router.run("ip", "address", "add", f"{gateway}/{prefix}", "dev", gateway_interface, *flags)
        host.run("ip", "route", "add", "default", "via", gateway)

    def add_ipv6(self) -> None:
        for space in (self.client, self.router, self.server):
            set_sysctl(space, "ipv6/conf/all/disable_ipv6", "0")
        set_sysctl(self.router, "ipv6/conf/all/forwarding", "1")
        self.join(self.client, "c0", INSIDE6, "r0", "fd00:8::fe")
        self.join(self.server, "s0", SERVER6, "r1", "fd00:9::fe")


def build_router(lab: Lab) -> Router:
    """Offloads stay on, so the router meets merged packets and unfinished checksums."""
    net = Router(*map(lab.namespace, ("client", "router", "server")))
    lab.cable(net.client, "c0", net.router, "r0")
    lab.cable(net.server, "s0", net.router, "r1")
    set_sysctl(net.router, "ipv4/ip_forward", "1")
    net.join(net.client, "c0", INSIDE, "r0", "10.8.0.254")
    net.join(net.server, "s0", SERVER, "r1", "10.9.0.254")
    return net
