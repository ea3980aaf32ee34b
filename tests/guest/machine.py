"""A Debian guest under QEMU, with a shell into it, and a client and a server on each pair of its cards."""

import re
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

from lab import Lab, Namespace, wait_until

WORK = Path(__file__).resolve().parents[2] / "build-guest"
GUEST_PATIENCE_S = 400
MTU = 9000
KERNEL_OPTIONS = (
    "root=/dev/vda rw quiet console=ttyS0 intel_iommu=on hugepages=600 net.ifnames=0 ipv6.disable=1 "
    "systemd.wants=test-shell.service module_blacklist=igb,e1000"
)


@dataclass(frozen=True)
class Card:
    name: str
    device: str  # as QEMU takes it
    driver: str  # DPDK's
    addresses: tuple[str, str]

    @property
    def is_express(self) -> bool:
        return not self.addresses[0].startswith("0000:00:")


CARDS = [
    Card("igb", "igb", "net_e1000_igb", ("0000:01:00.0", "0000:02:00.0")),
    Card(
        "virtio", "virtio-net-pci,disable-legacy=on,iommu_platform=on", "net_virtio", ("0000:03:00.0", "0000:04:00.0")
    ),
    Card("e1000", "e1000", "net_e1000_em", ("0000:00:10.0", "0000:00:11.0")),
]
# These stay with the guest's kernel, as eth0 and eth1 or so.
ROUTED = Card("routed", "virtio-net-pci", "", ("0000:00:12.0", "0000:00:13.0"))


def card_options(card: Card, side: int) -> list[str]:
    name = f"{card.name}{side}"
    _, bus, slot = card.addresses[side].split(":")
    options = ["-netdev", f"tap,id={name},ifname={name},script=no,downscript=no,vnet_hdr=off"]
    place = f"addr={slot}"
    if card.is_express:
        options += ["-device", f"pcie-root-port,id=port{bus},chassis={int(bus)},addr={int(bus) + 1}"]
        place = f"bus=port{bus}"
    return [*options, "-device", f"{card.device},netdev={name},{place},romfile="]


def qemu_command(folder: Path) -> list[str | Path]:
    """With two processors, the emulated machine hangs now and then."""
    boot = WORK / "root" / "boot"
    return [
        *("qemu-system-x86_64", "-M", "q35", "-accel", "tcg", "-cpu", "max", "-smp", "1", "-m", "4096"),
        *("-nodefaults", "-display", "none", "-no-reboot", "-device", "intel-iommu,intremap=on,aw-bits=48"),
        *("-kernel", max(boot.glob("vmlinuz-*")), "-initrd", max(boot.glob("initrd.img-*")), "-append", KERNEL_OPTIONS),
        *("-drive", f"file={WORK / 'disk'},format=raw,if=none,id=disk,snapshot=on"),
        *("-device", "virtio-blk-pci,drive=disk,addr=1"),
        *("-serial", f"file:{WORK / 'console.log'}", "-serial", f"unix:{folder / 'shell'},server=on,wait=off"),
        *("-monitor", f"unix:{folder / 'monitor'},server=on,wait=off"),
        *(word for card in [*CARDS, ROUTED] for side in range(2) for word in card_options(card, side)),
    ]


class Guest:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        (WORK / "shell.log").unlink(missing_ok=True)
        self.space = lab.namespace("qemu")
        self.process = lab.spawn(self.space, *qemu_command(lab.folder), stdin=subprocess.DEVNULL)
        self.shell = self.connect("shell")
        self.monitor = self.connect("monitor")
        self.read_answer()

    def connect(self, name: str) -> socket.socket:
        path = self.lab.folder / name
        connection = self.lab.enter_context(socket.socket(socket.AF_UNIX))
        wait_until(lambda: connection.connect_ex(str(path)) == 0, "QEMU to start")
        connection.settimeout(GUEST_PATIENCE_S)
        return connection

    def read_answer(self) -> tuple[int, str]:
        text = b""
        while not (end := re.search(rb"@@ (\d+)\r?\n$", text)):
            more = self.shell.recv(65536)
            assert more, f"the guest has gone; see {WORK / 'console.log'}"
            text += more
        return int(end[1]), text[: end.start()].decode(errors="replace")

    def attempt(self, script: str) -> tuple[int, str]:
        self.shell.sendall(f'(set -e\n{script}\n) </dev/null 2>&1; echo "@@ $?"\n'.encode())
        status, text = self.read_answer()
        with (WORK / "shell.log").open("a") as log:
            print(f"$ {script}\n{text}", file=log)
        return status, text

    def run(self, script: str) -> str:
        status, text = self.attempt(script)
        assert status == 0, text + self.journal()
        return text

    def journal(self) -> str:
        return self.attempt("journalctl --no-pager --output cat --lines 60 --unit weir")[1]

    def write(self, path: str, text: str) -> None:
        self.run(f"cat >{path} <<'END'\n{text}\nEND")

    def set_link(self, name: str, up: bool) -> None:
        """Pulls the cable out, or puts it back."""
        self.monitor.sendall(f"set_link {name} {'on' if up else 'off'}\n".encode())

    def plug(self, name: str, role: str, interface: str) -> Namespace:
        """Makes a host at the far end of a card's cable."""
        host = self.lab.namespace(role)
        self.space.run("ip", "link", "set", name, "netns", host.name, "name", interface)
        host.run("ip", "link", "set", interface, "up")
        return host
