"""Looking into a running weir: weirctl, Suricata's own client, Prometheus and systemd."""

import json
import os
import pwd
import re
import socket
import subprocess
from pathlib import Path

import pytest

from conftest import need
from lab import wait_until
from traffic import ethernet, udp
from wire import wire as wire

RULES = """drop udp any any -> any any (msg:"an \x1b[2J escape"; content:"evil"; sid:7;)
alert udp any any -> any any (msg:"quiet"; content:"never"; sid:8;)
"""


@pytest.fixture
def sensor(wire):
    sensor = wire.weir(RULES, "--set", "metrics.port=9917")
    wire.cross(*(ethernet(udp(word, src="10.1.1.1", sport=5)) for word in (b"evil", b"evil", b"good" * 99)))
    return sensor


def connect(sensor):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(30)
    folder = os.open(sensor.folder, os.O_PATH)  # the whole path may be too long for a socket
    client.connect(f"/proc/self/fd/{folder}/weir.sock")
    os.close(folder)
    return client


def test_weirctl(sensor):
    # The kernel may take a second to report a new link.
    wait_until(lambda: "link down" not in sensor.weirctl("status"), "both links")
    assert "port     m0 (libpcap): link up, 4 packets, 0 missed" in sensor.weirctl("status")
    assert sensor.weirctl("counters", "drop.rule").split() == ["drop.rule", "2"]
    flows = sensor.ask("flows")
    assert [(flow["src_ip"], flow["pkts"]) for flow in flows["flows"]] == [("10.1.1.1", 3), ("192.0.2.200", 1)]
    assert sensor.weirctl("flows", "1").endswith("1 of 2 flows\n")
    assert sensor.ask("flows", "192.0.2.201")["count"] == 1
    assert [(rule["signature_id"], rule["matched"]) for rule in sensor.ask("rules")] == [(7, 2), (8, 0)]
    top = sensor.weirctl("top", "0.1")
    assert re.search(r"W#01 +\[.*\] +[\d.]+% +0 +0.0 +2\n", top) and re.search(r"\n  rule +0 +2\n", top)
    assert "scanned" in top and "escape" in top and "\x1b" not in top
    for words, reason in [
        (["nonsense"], "unknown command"),
        (["flows", "nowhere"], "not an IP address"),
        (["rules", "0"], "from 1 to"),
        (["reload", "now"], "usage: reload"),
        (["-s", "none.sock", "status"], "cannot reach weir"),
    ]:
        assert reason in sensor.weirctl(*words, status=1)
    sensor.weirctl("shutdown")
    assert sensor.process.wait(30) == 0
    assert not (sensor.folder / "weir.sock").exists()


def test_clients_that_stall_or_talk_nonsense_harm_no_other(sensor):
    assert (sensor.folder / "weir.sock").stat().st_mode & 0o777 == 0o600
    with connect(sensor) as deaf, connect(sensor) as slow, connect(sensor) as rude:
        deaf.sendall(b'{"command": "dump-counters"}\n' * 200)
        slow.sendall(b'{"command": "ver')
        rude.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert json.loads(rude.makefile().read())["return"] == "NOK"
        assert sensor.ask("status")["mode"] == "inline"
        slow.sendall(b'sion"}')
        assert json.loads(slow.makefile().readline())["return"] == "OK"
    sensor.stop()


def test_suricatasc(sensor):
    need("suricatasc")

    def ask(command):
        reply = json.loads(subprocess.check_output(["suricatasc", "-c", command, "weir.sock"], cwd=sensor.folder))
        assert reply["return"] == "OK"
        return reply["message"]

    assert ask("dump-counters")["decoder"]["pkts"] == ask("iface-stat m0")["pkts"] == 4
    assert ask("reload-rules") == "done"
    assert ask("ruleset-stats")[0]["rules_loaded"] == 2


def test_metrics(wire, sensor):
    wire.middle.run("ip", "link", "set", "lo", "up")
    text = wire.middle.run("curl", "-fsS", "--noproxy", "*", "http://127.0.0.1:9917/metrics")
    lines = text.decode().splitlines()
    assert {'weir_drop_total{reason="rule"} 2', "weir_flow_active 2", "weir_rules_loaded 2"} <= set(lines)
    assert wire.middle.run("ss", "-Hltn").split()[3::5] == [b"127.0.0.1:9917"]
    need("promtool")
    subprocess.run(["promtool", "check", "metrics"], input=text, check=True)


def test_root_is_given_up_and_systemd_is_told(wire, monkeypatch):
    nobody = pwd.getpwnam("nobody")
    folder = wire.lab.folder / "sensor"
    folder.mkdir()
    (folder / "test.rules").write_text(RULES)
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    with wire.middle.entered():
        systemd = wire.lab.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind("\0notify")
    systemd.settimeout(30)
    monkeypatch.setenv("NOTIFY_SOCKET", "@notify")
    sensor = wire.weir(None, "--user", "nobody")
    told = set()
    wait_until(lambda: told.add(systemd.recv(99)) or told == {b"READY=1", b"WATCHDOG=1"}, "both messages")
    systemd.close()

    capabilities = set()
    for thread in Path(f"/proc/{sensor.process.pid}/task").iterdir():
        status = dict(line.split(":", 1) for line in (thread / "status").read_text().splitlines())
        assert set(status["Uid"].split()) == {str(nobody.pw_uid)}
        capabilities.add(int(status["CapPrm"], 16))
    assert capabilities == {0, 1 << 12}  # CAP_NET_ADMIN
    sensor.weirctl("reload")
    assert wire.passes(b"good") and not wire.passes(b"evil")
    assert (folder / "eve.json").owner() == "nobody"


def test_preflight_prints_commands_that_mend(wire, program):
    def preflight():
        command = wire.middle.command(program, "-i", "m0", "-i", "m1", "--preflight")
        return subprocess.run(command, capture_output=True, text=True, check=False)

    wire.middle.run("ip", "link", "add", "bridge0", "type", "bridge")
    wire.middle.run("ip", "link", "set", "m0", "down", "master", "bridge0")
    wire.middle.run("ip", "address", "add", "10.0.0.1/24", "dev", "m1")
    wire.middle.run("ethtool", "-K", "m1", "gro", "on")
    found = preflight()
    commands = re.findall(r"FAULT .*\n +(.*)", found.stdout)
    assert found.returncode == 1 and len(commands) == 4
    assert "m0 belongs to bridge0" in found.stdout
    for command in commands:
        wire.middle.run(*command.split())
    assert preflight().returncode == 0
