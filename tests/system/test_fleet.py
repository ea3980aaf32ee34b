"""The playbooks on three sensors, each in its own namespace, and the dashboard against a real weir's metrics."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
from pathlib import Path
from unittest.mock import Mock

import pytest

from conftest import need
from lab import Lab, Sensor
from traffic import ethernet, udp
from upgrades import Service
from wire import wire as wire

FLEET = Path(__file__).parents[2] / "fleet"
NAMES = ["one", "two", "three"]
FEED_RULE = "drop udp any any -> any any (ip.src; dataset:isset,listed,type ip,load listed.txt; sid:9;)\n"
GRAPH = "policy: {initial: [{id: 1}], nodes: [{id: 1, rules: default, match: out, mismatch: %s}]}\n"

pytestmark = pytest.mark.plain_build_only


def drop(*words):
    return "".join(f'drop udp any any -> any any (content:"{word}"; sid:{len(word)};)\n' for word in words)


class Fleet:
    """Each sensor's traffic is datagrams that say `shop` and the sensor's name."""

    def __init__(self, lab, files):
        self.lab, self.folder, self.sensors, self.senders = lab, lab.folder, {}, {}
        self.ports = iter(range(1000, 60000))
        for name in NAMES:
            space, outside = lab.namespace(name), lab.namespace(f"{name}-outside")
            lab.cable(outside, "a1", space, "a0")
            lab.cable(outside, "b1", space, "b0")
            (lab.folder / name).mkdir()
            for file, text in (
                {"test.rules": drop("x-attack"), "weir.yaml": "rule-files: [test.rules]"} | files
            ).items():
                (lab.folder / name / file).write_text(text.replace("test.rules", str(lab.folder / name / "test.rules")))
            self.sensors[name] = lab.weir(space, None, "-i", "a0", "-i", "b0", "-c", "weir.yaml", name=name)
            with outside.entered():
                self.senders[name] = lab.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW))
        own = f"{lab.folder}/{{{{ inventory_hostname }}}}"
        variables = {
            "ansible_connection": "local",
            "ansible_python_interpreter": sys.executable,
            "weir_program": str(lab.program),
            "weir_ctl": [str(lab.program.with_name("weirctl")), "--socket", f"{own}/weir.sock"],
            "weir_config": f"{own}/weir.yaml",
            "weir_stage": f"{own}/staged",
            "weir_feed_path": f"{own}/listed.txt",
            "weir_policy_path": f"{own}/policy.yaml",
            "weir_try_seconds": 1,
            "weir_watch_seconds": 1,
        }
        inventory = {"sensors": {"hosts": dict.fromkeys(NAMES), "vars": variables}}
        (lab.folder / "inventory.json").write_text(json.dumps(inventory))

    def send(self, is_over):
        for port in self.ports:
            for name, sender in self.senders.items():
                sender.sendto(ethernet(udp(b"shop " + name.encode(), "10.0.0.5", sport=port, dport=9)), ("a1", 0))
            if is_over.wait(0.05):
                return

    def play(self, book, status=0, **variables):
        is_over = threading.Event()
        threading.Thread(target=self.send, args=(is_over,), daemon=True).start()
        words = [Path(sys.executable).with_name("ansible-playbook"), "-i", "inventory.json", FLEET / book]
        own = {"ANSIBLE_HOME": str(self.folder), "ANSIBLE_PIPELINING": "1", "LC_ALL": "C.UTF-8"}
        done = subprocess.run(
            [*words, "-e", json.dumps(variables)],
            cwd=self.folder,
            env=os.environ | own,
            input="",
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        is_over.set()
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def roll_out(self, kind, text, status=0, **variables):
        (self.folder / "update.rules").write_text(text)
        return self.play("rollout.yml", status, **{kind: "update.rules"}, **variables)

    def rule_counts(self, names=NAMES):
        return [self.sensors[name].ask("status")["rules"]["loaded"] for name in names]

    def texts(self, file):
        return {(self.folder / name / file).read_text() for name in NAMES}


@pytest.fixture
def start(program, tmp_path):
    with Lab(program, tmp_path) as lab:
        yield lambda files=None: Fleet(lab, files or {})


def test_good_rules_reach_all_bad_ones_none_and_a_sensor_that_is_down_is_named(start):
    fleet = start()
    assert "Updated: one, two, three." in fleet.roll_out("rules", drop("x-attack", "worm"))
    assert fleet.rule_counts() == [2, 2, 2]

    assert "refused or rolled back" in fleet.roll_out("rules", drop("x-attack", "worm", "shop three"), status=2)
    report = json.loads((fleet.folder / "weir-report.json").read_text())
    assert report["newly_blocked"] == report["sensors"]["three"]["newly_blocked"]["flows"] > 0
    assert fleet.rule_counts() == [2, 2, 2]
    assert not any(sensor.alerts or "trying" in sensor.weirctl("status") for sensor in fleet.sensors.values())

    fleet.sensors["one"].stop()
    told = fleet.roll_out("rules", drop("x-attack", "worm", "virus"), status=2)
    assert "Updated: two, three." in told and "Down, and left as they were: one." in told
    assert fleet.rule_counts(NAMES[1:]) == [3, 3]


def test_one_sensor_that_cannot_promote_rolls_all_back(start):
    fleet = start()
    (fleet.folder / "three" / "test.rules").write_text(drop("x-attack", "a", "bb", "ccc", "ddddd"))
    fleet.sensors["three"].weirctl("reload")
    assert "three: Promote the candidate" in fleet.roll_out("rules", drop("x-attack", "worm"), status=2)
    assert fleet.rule_counts() == [1, 1, 5]


def test_a_feed_that_blocks_too_much_stops_at_the_canary(start):
    fleet = start({"test.rules": FEED_RULE, "listed.txt": "192.0.2.1\n"})
    fleet.roll_out("feed", "192.0.2.2\n", dataset="listed")
    fleet.roll_out("feed", "192.0.2.2\n10.0.0.0/8\n", status=2, dataset="listed")
    assert fleet.texts("listed.txt") == {"192.0.2.2\n"}
    assert [bool(sensor.alerts) for sensor in fleet.sensors.values()] == [True, False, False]
    assert fleet.sensors["one"].ask("status")["datasets"][0]["entries"] == 1
    fleet.sensors["two"].stop()
    told = fleet.play("why.yml", address="10.0.0.5")
    assert re.search(r"\[one\] => [^}]*blocked by sid 9", told) and re.search(r"\[two\] => [^}]*no answer", told)


def test_a_policy_graph_reaches_all_unless_weir_refuses_it(start):
    fleet = start({"weir.yaml": "rule-files: [test.rules]\ninclude: policy.yaml", "policy.yaml": GRAPH % "out"})
    assert "node 2" in fleet.roll_out("policy", GRAPH % "2", status=2)
    assert fleet.texts("policy.yaml") == {GRAPH % "out"}
    good = GRAPH.replace("match: out,", "match: drop,") % "out"
    try:
        fleet.roll_out("policy", good)
        assert all("match: drop" in sensor.weirctl("policy", "show") for sensor in fleet.sensors.values())
    finally:
        for sensor in fleet.sensors.values():
            Service(fleet.lab, Sensor(sensor.program, Mock(pid=sensor.ask("status")["pid"]), sensor.folder))


def test_the_dashboard_and_the_alerts_use_real_metrics_and_labels(wire, tmp_path):
    need("promtool")
    metrics = wire.weir(drop("a")).weirctl("metrics")
    panels = json.loads((FLEET / "grafana.json").read_text())["panels"]
    targets = [target for panel in panels for target in panel["targets"]]
    for text in [json.dumps(target) for target in targets] + (FLEET / "alerts.yml").read_text().split("- alert:"):
        names = re.findall(r"weir_\w+", text)
        series = "".join(re.findall(rf"^(?:{'|'.join(names)})[ {{].*\n", metrics, re.MULTILINE))
        assert all(re.search(rf"^{name}[ {{]", series, re.MULTILINE) for name in names), text
        assert all(f"{label}=" in series for label in re.findall(r"(?:{{|\$labels\.)(?!instance)(\w+)", text)), text
        assert all(pair in series for pair in re.findall(r'reason="\w+"', text)), text
    rules = [{"record": "panel", "expr": target["expr"].replace("$__rate_interval", "1m")} for target in targets]
    (tmp_path / "panels.yml").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    subprocess.run(
        ["promtool", "check", "rules", "--lint=none", FLEET / "alerts.yml", tmp_path / "panels.yml"], check=True
    )
