"""weir between real interfaces, in three network namespaces."""

import signal
import socket
import struct
from dataclasses import dataclass
from pathlib import Path

import pytest

from lab import CLIENT, PAGES, PATIENCE_S, SERVER, Lab, Namespace, fetch, request, wait_until
from traffic import ethernet, fragments, udp

RULES = (
    (Path(__file__).parents[2] / "configs" / "demo.rules").read_text()
    + """
drop http any any -> any any (msg:"secret"; http.uri; content:"/top-secret"; sid:1;)
reject http any any -> any any (msg:"refused"; http.uri; content:"/refused"; sid:2;)
alert http any any -> any any (msg:"noted"; http.uri; content:"/noted"; sid:3;)
"""
)
INLINE = ("-i", "m0", "-i", "m1")
ETH_P_ALL, SOL_PACKET, PACKET_AUXDATA, PACKET_IGNORE_OUTGOING, TP_STATUS_VLAN_VALID = 3, 263, 8, 23, 0x10
AUXDATA = struct.Struct("IIIHHHH")


@dataclass
class Line:
    lab: Lab
    client: Namespace
    middle: Namespace
    server: Namespace

    def weir(self, *flags):
        return self.lab.weir(self.middle, RULES, *flags)

    def web(self):
        self.client.host("c0", CLIENT)
        self.server.host("s0", SERVER)
        return self.lab.serve(self.server)

    def raw(self, space, interface):
        with space.entered():
            raw = self.lab.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0))
        raw.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
        raw.setsockopt(SOL_PACKET, PACKET_IGNORE_OUTGOING, 1)
        raw.bind((interface, ETH_P_ALL))
        raw.settimeout(PATIENCE_S)
        return raw


@pytest.fixture
def line(program, tmp_path):
    """Makes client, middle and server, for a driver and an MTU."""
    with Lab(program, tmp_path) as lab:

        def make(driver="libpcap", mtu=1500):
            made = Line(lab, *map(lab.namespace, ("client", "middle", "server")))
            lab.cable(made.client, "c0", made.middle, "m0", mtu)
            lab.cable(made.server, "s0", made.middle, "m1", mtu)
            if driver == "net_af_xdp":
                for interface in ("m0", "m1"):
                    made.middle.run("ethtool", "-K", interface, "rxvlan", "off")
            return made

        yield make


def start_inline(line, driver, *flags):
    sensor = line.weir(*INLINE, *flags)
    if "AF_XDP failed" in sensor.output:
        pytest.skip("AF_XDP is not allowed here")
    assert f"m0 ({driver}) and m1 ({driver})" in sensor.output
    return sensor


def receive_whole(raw):
    """A frame, with the outer tag that the kernel took off put back."""
    frame, notes, _, _ = raw.recvmsg(65535, socket.CMSG_SPACE(AUXDATA.size))
    status, *_, tag, tag_type = AUXDATA.unpack(notes[0][2])
    return frame[:12] + struct.pack("!HH", tag_type, tag) + frame[12:] if status & TP_STATUS_VLAN_VALID else frame


@pytest.mark.parametrize("workers", ["1", "3"])
@pytest.mark.parametrize("driver", ["libpcap", "net_af_xdp"])
def test_a_download_passes_and_an_attack_does_not(line, driver, workers):
    line = line(driver)
    web = line.web()
    sensor = start_inline(line, driver, "--workers", workers)
    assert line.client.run("curl", "-sS", "--noproxy", "*", f"http://{SERVER}/big") == PAGES["/big"]

    attack = request("/top-secret")
    with line.client.connect() as whole, line.client.connect() as split, line.client.connect() as harmless:
        whole.sendall(attack)
        for at in range(0, len(attack), 8):
            split.sendall(attack[at : at + 8])
        wait_until(lambda: len(sensor.alerts) == 2, "both alerts")
        fetch(harmless, "/after")
    run = sensor.stop()

    assert web.paths == ["/big", "/after"]
    assert [(e["alert"]["signature_id"], e["alert"]["action"], e["in_iface"]) for e in run.alerts] == [
        (1, "blocked", "m0")
    ] * 2
    assert run.counters["drop.rule"] == 2


@pytest.mark.parametrize(("driver", "mtu"), [("libpcap", 9100), ("net_af_xdp", 1500)])
def test_frames_cross_byte_for_byte_and_in_order(line, driver, mtu):
    line = line(driver, mtu)
    start_inline(line, driver)
    macs = bytes.fromhex("020000000002 020000000001")
    frames = [
        ethernet(udp(b"tagged" * 9), vlans=[10]),
        ethernet(udp(b"twice" * 9), vlans=[10, 20], outer_type=0x88A8),
        ethernet(udp(b"vendor" * 9), vlans=[10, 20], outer_type=0x9100),
        b"\xff" * 6 + macs[6:] + bytes.fromhex("0806 0001 0800 0604 0001").ljust(48, b"\0"),  # ARP
        bytes.fromhex("0180c2000002") + macs[6:] + bytes.fromhex("8809 0101").ljust(112, b"\0"),  # LACP
        *(ethernet(piece) for piece in reversed(fragments(udp(bytes(range(256)) * 12), 1000))),
        ethernet(udp(bytes(range(100)) * ((mtu - 100) // 100))),
        macs + b"\x88\xb5" + bytes(range(60)),
    ]
    near, far = line.raw(line.client, "c0"), line.raw(line.server, "s0")
    for sender, receiver in ((near, far), (far, near)):
        for frame in frames:
            sender.send(frame)
        assert [receive_whole(receiver) for _ in frames] == frames


def test_reject_resets_the_client(line):
    line = line()
    web = line.web()
    sensor = line.weir(*INLINE)
    with line.client.connect() as connection, pytest.raises(ConnectionResetError):
        fetch(connection, "/refused")
    assert sensor.stop().counters["worker.rejects"] >= 1
    assert web.paths == []


def test_a_dpdk_device_with_several_queues(line):
    """The kernel spreads by ports and weir by addresses, so workers must hand frames to each other."""
    line = line()
    line.web()
    ports = [word for i in (0, 1) for word in ("-i", f"net_af_packet{i},iface=m{i},qpairs=2")]
    sensor = line.weir(*ports, "--workers", "2")
    for _ in range(24):
        with line.client.connect() as connection:
            fetch(connection, "/noted")
    run = sensor.stop()
    assert run.sids == [3] * 24
    assert run.counters["flow.opened"] == 24
    assert run.counters["worker.handed_over"] > 0


def test_a_passive_sensor_says_what_it_would_drop(line):
    line = line()
    web = line.web()
    line.middle.run("ip", "link", "add", "bridge0", "up", "type", "bridge")
    for interface in ("m0", "m1"):
        line.middle.run("ip", "link", "set", interface, "master", "bridge0")
    sensor = line.weir("-i", "m0", "--pidfile", "weir.pid")
    assert int((sensor.folder / "weir.pid").read_text()) == sensor.process.pid
    with line.client.connect() as connection:
        fetch(connection, "/top-secret")
    wait_until(lambda: sensor.alerts, "the alert")
    run = sensor.stop(signal.SIGINT)

    assert web.paths == ["/top-secret"]
    assert run.alerts[0]["alert"]["action"] == "allowed"
    assert "would drop: " in run.output and run.counters["drop.rule"] == 1
    assert not (sensor.folder / "weir.pid").exists()


def test_a_hang_up_reopens_the_log(line):
    line = line()
    line.web()
    sensor = line.weir(*INLINE)
    log = sensor.folder / "eve.json"
    rotated = log.rename(log.with_suffix(".1"))
    sensor.process.send_signal(signal.SIGHUP)
    wait_until(log.exists, "a new log")
    with line.client.connect() as connection:
        fetch(connection, "/noted")
    assert sensor.stop().sids == [3]
    assert rotated.read_text() == ""


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["-i", "nothing0"], "port nothing0: it is not a kernel interface"),
        (["-i", "lo"], "port lo: it is down"),
        (["-i", "net_nonsense0"], "port net_nonsense0: DPDK cannot create this device"),
        ([*INLINE, "--set", "port.kernel-driver=af_xdp"], "AF_XDP does not fit, because it strips VLAN tags"),
    ],
)
def test_an_unusable_port_is_named(line, flags, reason):
    with pytest.raises(AssertionError, match=reason):
        line().weir(*flags)
