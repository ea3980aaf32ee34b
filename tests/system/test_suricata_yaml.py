"""Suricata's configuration and flags, given to weir unchanged."""

import json
import os
import re
import signal
import subprocess

import pytest

from conftest import TIMEOUT_S, need
from lab import wait_until
from traffic import ethernet, pcap, udp
from wire import wire as wire

HEAD = '%YAML 1.1\n---\nsuricata-version: "8.0"\n'
DROP = 'drop udp any any -> any any (content:"evil"; sid:1;)\n'
QUERY = b"\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x07example\x03com\x00\x00\x01\x00\x01"
DNS_RULE = 'alert dns any any -> any any (dns.query; content:"example.com"; sid:1;)\n'
PAIR = """
af-packet:
  - {interface: m0, copy-iface: m1}
  - {interface: m1, copy-iface: m0}
  - {interface: default, copy-mode: ips}
"""


def settings(weir, text, *flags):
    lines = weir.command("--list-settings", "-c", weir.file("site.yaml", HEAD + text), *flags).output.splitlines()
    return dict(line.split(" = ", 1) for line in lines[::2])


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("exception-policy: ignore", "uninspected", "pass"),
        ("exception-policy: drop-flow", "uninspected", "drop"),
        ("stream: {checksum-validation: no}", "checksums", "none"),
        ("pcap-file: {checksum-checks: no}", "checksums", "all"),
        ("vlan: {use-for-tracking: true}", "flow.vlan", "yes"),
        ("flow-timeouts: {default: {new: 7}}", "flow.timeout.new", "7"),
        ("flow-timeouts: {udp: {new: 9}, default: {new: 7}}", "flow.timeout.new", "9"),
        ("decoder: {teredo: {enabled: false}}", "decode.teredo", "no"),
        ("unix-command: {enabled: no}", "control.socket", ""),
        ("unix-command: {enabled: auto}", "control.socket", "/var/run/suricata/suricata-command.socket"),
        ("unix-command: {enabled: yes, filename: /run/a.socket}", "control.socket", "/run/a.socket"),
        ("logging: {outputs: [{console: {}}, {file: {enabled: yes, filename: a.log}}]}", "daemon.log", "a.log"),
        ("threading: {set-cpu-affinity: no, cpu-affinity: {worker-cpu-set: {cpu: [1]}}}", "workers.cpus", ""),
        (
            "threading: {set-cpu-affinity: yes, cpu-affinity: {worker-cpu-set: {cpu: [1, 3-4]}}}",
            "workers.cpus",
            "1,3-4",
        ),
        ("threading: {set-cpu-affinity: yes, cpu-affinity: [{worker-cpu-set: {threads: 3}}]}", "workers.count", "3"),
    ],
)
def test_a_key_becomes_a_setting(weir, text, key, value):
    assert settings(weir, text)[key] == value


def test_flags_win_over_files_and_a_named_setting_over_an_implied_one(weir):
    both = "uninspected: auto\nexception-policy: ignore"
    assert settings(weir, both)["uninspected"] == "auto"
    assert settings(weir, both, "--set", "exception-policy=drop-flow")["uninspected"] == "drop"
    assert settings(weir, "stream: {checksum-validation: no}", "-k", "all")["checksums"] == "all"
    more = weir.file("more.yaml", "stream: {checksum-validation: no, memcap: 1gb}")
    assert settings(weir, "stream: {checksum-validation: yes}", "--include", more)["checksums"] == "none"


def test_a_check_lists_each_key_without_effect(weir):
    text = (
        "stream:\n  checksum-validation: no\n  memcap: 1gb\n  midstream: false\nmispelt: 1\npcre: {enabled: no, a: 1}"
    )
    output = weir.command("-T", "-c", weir.file("site.yaml", HEAD + text), "-S", "/dev/null").output
    listed = [line.split("site.yaml:")[1] for line in output.splitlines() if line.startswith("  ")]
    assert listed == [
        "3: suricata-version = 8.0",
        "6: stream.memcap = 1gb",
        "7: stream.midstream = false",
        "8: mispelt = 1",
    ]


@pytest.mark.parametrize(
    ("text", "flags", "reason"),
    [
        ("exception-policy: maybe", [], "site.yaml:4: exception-policy: 'maybe' is not one of its values"),
        ("flow-timeouts: {tcp: {new: soon}}", [], "site.yaml:4: flow-timeouts.tcp.new: 'soon' is not a whole number"),
        ("", ["--set", "stream.midstrem=true"], "unknown setting 'stream.midstrem'"),
        ("", ["--runmode", "fast"], "runmode: 'fast' is not one of its values"),
        ("", ["--af-packet"], "`af-packet` section names no interface"),
        ("af-packet: [{interface: a, copy-mode: ips}]", ["--af-packet"], "it needs a copy-iface"),
        (
            "af-packet: [{interface: a, copy-mode: ips, copy-iface: b}, {interface: c}]",
            ["--af-packet"],
            "same copy-mode",
        ),
        ("many: [" + "1," * 20_000 + "]", [], "more than 16384 keys"),
    ],
    ids=range(8),
)
def test_a_mistake_is_explained(weir, text, flags, reason):
    assert reason in weir.command("-T", "-c", weir.file("site.yaml", HEAD + text), *flags, status=2).output


@pytest.mark.parametrize("name", ["snort.conf", "snort.lua"])
def test_snorts_configuration_gets_advice(weir, name):
    output = weir.command("-T", "-c", weir.file(name, "HOME_NET = 'any'\n"), status=2).output
    assert output.count("\n") == 1 and "name the rules with -S" in output


def test_detection_ports_add_to_the_usual_one(weir):
    frames = [ethernet(udp(QUERY, dport=port)) for port in (53, 1053, 1054)]
    flags = ["--set", "app-layer.protocols.dns.udp.detection-ports.dp=[1053, 2000:2009]"]
    assert [event["dest_port"] for event in weir(DNS_RULE, frames, *flags).alerts] == [53, 1053]


def test_a_disabled_protocol_is_not_recognised_and_its_rules_are_refused(weir):
    frames = [ethernet(udp(QUERY, dport=53))]
    assert weir(DNS_RULE, frames, "--set", "app-layer.protocols.dns.tcp.enabled=no").sids == [1]
    assert weir(DNS_RULE, frames, "--set", "app-layer.protocols.dns.udp.enabled=no").sids == []
    run = weir(DNS_RULE, frames, "--set", "app-layer.protocols.dns.enabled=no", status=1)
    assert "it needs dns, which the configuration disables" in run.output


def test_which_rules_are_loaded(weir):
    listed, other = weir.file("a.rules", DROP), weir.file("b.rules", DROP.replace("sid:1", "sid:2"))
    flags = ["-c", weir.file("site.yaml", f"{HEAD}rule-files: [{listed}]")]
    flags += ["-r", weir.file("a.pcap", pcap([ethernet(udp(b"evil"))]))]
    assert weir.command(*flags, "-s", other).sids == [1, 2]
    assert weir.command(*flags, "-S", other).sids == [2]
    assert weir.command(*flags, "--disable-detection").sids == []
    weir.file("threshold.config", "suppress gen_id 1, sig_id 1\n")
    assert weir.command(*flags, "-s", other).sids == [2]


def test_classes_are_read_from_beside_the_file(weir):
    weir.file("etc/classification.config", "config classification: local,Our own,1\n")
    rule = 'alert udp any any -> any any (content:"evil"; classtype:local; sid:1;)'
    [event] = weir(rule, [ethernet(udp(b"evil"))], "-c", weir.file("etc/site.yaml", HEAD)).alerts
    assert (event["alert"]["category"], event["alert"]["severity"]) == ("Our own", 1)


def test_ip_broadcast_in_a_filter(weir):
    frames = [ethernet(udp(b"evil", dst=address)) for address in ("255.255.255.255", "192.0.2.9")]
    assert [event["dest_ip"] for event in weir(DROP, frames, "not", "ip", "broadcast").alerts] == ["192.0.2.9"]


@pytest.mark.parametrize(("mode", "passes"), [("ips", False), ("tap", True)])
def test_af_packet_copy_modes(weir, wire, mode, passes):
    config = weir.file("site.yaml", HEAD + PAIR.replace("ips", mode))
    sensor = wire.lab.weir(wire.middle, DROP, "-c", str(config), "--af-packet")
    assert wire.passes(b"good") and wire.passes(b"evil") == passes
    assert sensor.stop().sids == [1]


def test_dpdk_interfaces(weir, wire):
    text = """
dpdk:
  eal-params: {proc-type: primary, vdev: ["net_pcap0,iface=m0", "net_pcap1,iface=m1"]}
  interfaces:
    - {interface: net_pcap0, threads: auto, copy-mode: ips, copy-iface: net_pcap1}
    - {interface: net_pcap1, threads: auto, copy-mode: ips, copy-iface: net_pcap0}
""".replace("iface=m0", "rx_iface_in=m0,tx_iface=m0").replace("iface=m1", "rx_iface_in=m1,tx_iface=m1")
    wire.lab.weir(wire.middle, DROP, "-c", str(weir.file("site.yaml", HEAD + text)), "--dpdk")
    assert wire.passes(b"good") and not wire.passes(b"evil")


def test_a_daemon_returns_once_it_is_ready_or_has_failed(weir, wire):
    rules, pid_file = weir.file("a.rules", DROP), weir.folder / "weir.pid"
    words = wire.middle.command(weir.program, "-D", "--af-packet", "--pidfile", pid_file, "--set", "control.socket=")
    words += ["-c", weir.file("site.yaml", HEAD + PAIR), "-S"]
    options = {"cwd": weir.folder, "capture_output": True, "text": True, "timeout": TIMEOUT_S}
    failed = subprocess.run([*words, "missing.rules"], check=False, **options)
    assert failed.returncode == 1 and "missing.rules" in failed.stderr
    subprocess.run([*words, rules], check=True, **options)
    try:
        assert wire.passes(b"good") and not wire.passes(b"evil")
    finally:
        os.kill(int(pid_file.read_text()), signal.SIGTERM)
    wait_until(lambda: not pid_file.exists(), "the daemon to stop")
    assert "dropped" in (weir.folder / "weir.log").read_text()


def test_suricata_update_keeps_the_rules_and_reloads(weir, wire):
    need("suricata-update")
    rules = (
        'drop udp $WATCHED any -> any !$SSH_PORTS (msg:"a"; content:"evil"; sid:1;)\n'
        'alert tls any any -> any any (msg:"b"; ja3.hash; content:"e7d705a3286e19ea42f587b344ee6865"; sid:2;)\n'
        'alert modbus any any -> any any (msg:"c"; sid:3;)\n'
        'alert tcp $UNDEFINED any -> any any (msg:"d"; sid:4;)\n'
    )
    text = "vars: {address-groups: {WATCHED: any}}\napp-layer: {protocols: {modbus: {enabled: no}}}"
    config, data = weir.file("site.yaml", HEAD + text), weir.folder / "data"
    folder = weir.folder / "sensor"
    weir.file("sensor/test.rules", DROP.replace("evil", "old"))
    sensor = wire.weir(None, "-c", str(config))
    # What a machine's /etc/suricata would say is given here, so that the test does not depend on it.
    update = {
        "sources": [weir.file("feed/all.rules", rules).as_uri()],
        "suricata-conf": str(config),
        "dist-rule-directory": str(weir.folder / "none"),
        "reload-command": f"cp {data}/rules/suricata.rules test.rules && {weir.program.with_name('weirctl')} reload",
    }
    words = [
        "suricata-update",
        "--suricata",
        weir.program,
        "-D",
        data,
        "-c",
        weir.file("update.yaml", json.dumps(update)),
    ]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=TIMEOUT_S, check=False)
    assert done.returncode == 0 and "Found Suricata version 8.0" in done.stdout + done.stderr, done.stderr
    assert sensor.ask("status")["rules"]["loaded"] == 2
    assert not wire.passes(b"evil")


def test_each_eve_log_gets_its_own_types_and_options(weir):
    text = """
outputs:
  - fast: {enabled: yes, filename: alerts.txt}
  - stats: {enabled: yes, filename: counts.txt}
  - eve-log: {enabled: yes, filename: 'all "alerts".json', types: [{alert: {payload: yes}}, {flow: {enabled: no}}]}
  - eve-log: {enabled: no, filename: off.json, types: [alert]}
  - eve-log: {enabled: yes, filename: rest.json, community-id: true, types: [dns, {flow: }, unheard-of]}
"""
    run = weir(DNS_RULE, [ethernet(udp(QUERY, dport=53))], "-c", weir.file("site.yaml", HEAD + text))
    logs = {path.name: [json.loads(line) for line in path.open()] for path in run.folder.glob("[aeor]*.json")}
    assert {name: [event["event_type"] for event in events] for name, events in logs.items()} == {
        'all "alerts".json': ["alert"],
        "rest.json": ["dns", "flow"],
    }
    [alert] = logs['all "alerts".json']
    assert "payload" in alert and "community_id" not in alert and "community_id" in logs["rest.json"][0]
    assert "[1:1:0]" in (run.folder / "alerts.txt").read_text()
    assert re.search(r"^decoder.pkts +\| Total +\| 1$", (run.folder / "counts.txt").read_text(), re.M)


@pytest.mark.parametrize(
    ("order", "sids", "passes"),
    [
        ("pass, drop, reject, alert", [], True),
        ("alert, pass, drop, reject", [3], True),
        ("drop, pass, reject, alert", [1], False),
    ],
)
def test_action_order(weir, order, sids, passes):
    rules = "".join(
        f"{action} ip any any -> any any (sid:{sid};)\n" for sid, action in enumerate(["drop", "pass", "alert"], 1)
    )
    frames = [ethernet(udp(b"a"))] * 2
    run = weir(rules, frames, "-c", weir.file("site.yaml", f"{HEAD}action-order: [{order}]"), inline=True)
    assert run.sids == sids and run.forwarded == (frames if passes else [])
    assert "once each" in weir(rules, frames, "--set", "action-order=pass,pass,drop,alert", status=1).output
