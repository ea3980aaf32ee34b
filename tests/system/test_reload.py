"""New rules, and lost links, while traffic crosses."""

import hashlib
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from conftest import need
from lab import wait_until
from traffic import Conversation
from wire import wire as wire

# WEIR_FULL_RULES names a real rule set, all of which must load. The long test then reloads that, 100 times.
FULL_RULES = os.environ.get("WEIR_FULL_RULES")


def drop(word, sid=1):
    return f'drop udp any any -> any any (msg:"{word}"; content:"{word}"; sid:{sid};)\n'


def made_up_rules(count):
    return "".join(
        f'alert http any any -> any any (http.uri; content:"/page{n}x"; pcre:"/a{n}[0-9]+b/"; sid:{100 + n};)\n'
        for n in range(count)
    )


def resident_mib(sensor):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{sensor.process.pid}/status").read_text())[1]) / 1024


def settle(sensor):
    wait_until(lambda: not sensor.ask("status")["rules"]["reloading"], "the old rules to be freed")


@pytest.mark.parametrize(
    ("settings", "start"),
    [([], "closed"), (["start=open"], "open"), (["start=open", "uninspected=drop"], "closed")],
    ids=["default", "open", "uninspected-drop"],
)
def test_the_wire_before_the_first_rules(wire, settings, start):
    """The rule file is a pipe, so loading takes as long as the test likes."""
    folder = wire.lab.folder / "sensor"
    folder.mkdir()
    os.mkfifo(folder / "test.rules")
    sensor = wire.weir(None, *(f"--set={each}" for each in settings), until="forwarding" if start == "open" else "")
    with (folder / "test.rules").open("w") as pipe:
        if start == "open":
            assert wire.passes(b"evil")
            assert "none yet" in sensor.weirctl("status")
        else:
            wire.near.send(b"\xff" * 60)
        assert "ready:" not in sensor.output
        pipe.write(drop("evil"))
    wait_until(lambda: "ready:" in sensor.output, "the rules")
    assert not wire.passes(b"evil")
    assert wire.passes(b"good")


def test_a_run_whose_first_rules_fail_ends(wire):
    sensor = wire.weir("alert nonsense (sid:1;)", "--set", "start=open", until="")
    assert sensor.process.wait(30) == 1
    assert "not every rule could be loaded" in sensor.output


def test_reloads_lose_no_packet_and_leave_memory_flat(wire):
    rules = Path(FULL_RULES).read_text() if FULL_RULES else made_up_rules(1500)
    sensor = wire.weir(rules + 'alert udp any 2000 -> any any (msg:"tick"; content:"tick"; sid:1;)\n')
    reloads, sizes = 100 if FULL_RULES else 20, []
    with wire.steady_traffic(b"tick") as sent:
        for _ in range(reloads):
            sensor.weirctl("reload")
            settle(sensor)
            sizes.append(resident_mib(sensor))
    run = sensor.stop()
    print(f"{reloads} reloads, {len(sent)} packets, MiB resident: {[round(size) for size in sizes]}")

    assert run.counters["reload.succeeded"] == reloads
    assert [event["alert"]["signature"] for event in run.alerts if event["alert"]["signature_id"] == 1] == [
        "tick"
    ] * len(sent[::64])
    if b"libasan" not in sensor.program.read_bytes():  # which keeps freed memory, and finds leaks itself
        half = reloads // 2
        assert max(sizes[half:]) < max(sizes[:half]) * 1.1 + 2


def test_flows_and_flowbits_survive(wire):
    setter = 'alert tcp any any -> any any (content:"hello"; flowbits:set,greeted; flowbits:noalert; sid:1;)\n'
    sensor = wire.weir(setter)
    talk = Conversation().open().send(b"hello")
    before = len(wire.cross(*talk.frames))
    (sensor.folder / "test.rules").write_text(
        'drop tcp any any -> any any (content:"attack"; flowbits:isset,greeted; sid:2;)\n'
    )
    sensor.process.send_signal(signal.SIGUSR2)
    wait_until(lambda: "reloaded" in sensor.output, "the reload")
    stranger = Conversation(client_port=7).open().send(b"attack").frames
    assert wire.cross(*stranger) == stranger
    assert wire.cross(*talk.send(b"attack").frames[before:]) == []
    assert sensor.stop().sids == [2]


def test_a_new_address_rule_stops_an_open_flow(wire):
    sensor = wire.weir(drop("evil"), "--set", "vars.BAD=10.1.2.3")
    assert wire.passes(b"one", src="10.1.2.3")
    (sensor.folder / "test.rules").write_text("drop ip $BAD any -> any any (sid:2;)\n")
    assert sensor.weirctl("reload") == "done\n"
    assert not wire.passes(b"two", src="10.1.2.3")
    assert wire.passes(b"evil", src="10.1.2.4")


def test_of_two_reloads_at_once_the_last_file_wins(wire):
    sensor = wire.weir(drop("first"))
    rules = sensor.folder / "test.rules"
    rules.unlink()
    os.mkfifo(rules)
    command = [sensor.program.with_name("weirctl"), "reload"]
    earlier = wire.lab.spawn(wire.middle, *command, cwd=sensor.folder)
    with rules.open("w") as pipe:
        rules.unlink()
        rules.write_text(drop("third"))
        assert sensor.weirctl("ruleset-reload-nonblocking") == "done\n"
        later = wire.lab.spawn(wire.middle, *command, cwd=sensor.folder)
        pipe.write(drop("second"))
    assert (earlier.wait(30), later.wait(30)) == (0, 0)
    assert hashlib.sha256(rules.read_bytes()).hexdigest() in sensor.weirctl("status")
    assert [wire.passes(word) for word in (b"first", b"second", b"third")] == [True, True, False]


def test_a_set_that_fails_leaves_the_old_one(wire):
    sensor = wire.weir(drop("evil"))
    rules = sensor.folder / "test.rules"
    for text, reason in [(drop("x") + "alert nonsense (sid:2;)", "not every rule"), ("", "no rule"), (None, "No such")]:
        rules.unlink()
        if text is not None:
            rules.write_text(text)
        assert reason in sensor.weirctl("reload", status=1)
        assert reason in sensor.weirctl("status")
        assert not wire.passes(b"evil")
    assert sensor.stop().counters["reload.failed"] == 3


def test_a_hang_up_reloads_only_what_changed(wire):
    config = wire.lab.folder / "weir.yaml"
    config.write_text("vars: {BAD: 10.0.0.1}")
    sensor = wire.weir("drop ip $BAD any -> any any (sid:1;)\n", "-c", str(config))
    sensor.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "have not changed" in sensor.output, "the comparison")
    config.write_text("vars: {BAD: 10.0.0.7}\nworkers: {count: 2}")
    sensor.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "reloaded" in sensor.output, "the reload")
    assert "workers.count takes effect at the next start" in sensor.output
    assert not wire.passes(b"x", src="10.0.0.7")
    (sensor.folder / "test.rules").write_text(drop("evil"))
    sensor.process.send_signal(signal.SIGHUP)
    wait_until(lambda: sensor.output.count("reloaded") == 2, "the second reload")
    assert not wire.passes(b"evil")


def test_suricata_update_tests_and_reloads(wire):
    need("suricata-update")
    sensor = wire.weir(drop("old"))
    folder = sensor.folder
    local = folder / "local.rules"
    (folder / "update.yaml").write_text("sources: []\n")
    (folder / "drop.conf").write_text("5\n")
    (folder / "empty.rules").write_text("")

    def update(text):
        local.write_text(text)
        command = [
            "suricata-update",
            "--ignore",
            "*-events.rules",
            "--ignore",
            "files.rules",
            "--suricata-version",
            "7.0.10",
            "-c",
            "update.yaml",
        ]
        command += ["-D", "data", "-o", "out", "--local", local, "--drop-conf", "drop.conf"]
        command += ["--suricata", "/bin/true"]  # without some program there, it skips the test command
        command += ["--suricata-conf", "none.yaml", "--url", (folder / "empty.rules").as_uri()]
        command += ["--test-command", f"{sensor.program} -T -S $OUTPUT_FILENAME"]
        command += ["--reload-command", f"{sensor.program.with_name('weirctl')} reload"]
        return subprocess.run(wire.middle.command(*command), cwd=folder, check=False).returncode

    (folder / "test.rules").unlink()
    (folder / "test.rules").symlink_to("out/suricata.rules")
    assert update(drop("new", 5).replace("drop", "alert")) == 0
    assert wire.passes(b"old") and not wire.passes(b"new")
    assert update(drop("newer", 5).replace("content", "nonsense")) != 0
    assert "nonsense" not in (folder / "out/suricata.rules").read_text()
    assert sensor.stop().counters["reload.succeeded"] == 1


@pytest.mark.parametrize("driver", ["libpcap", "net_af_xdp"])
def test_a_lost_link_is_passed_on(wire, driver):
    for interface in ("m0", "m1") if driver == "net_af_xdp" else ():
        wire.middle.run("ethtool", "-K", interface, "rxvlan", "off")
    sensor = wire.weir(drop("evil"))
    if driver not in sensor.output:
        pytest.skip("AF_XDP is not allowed here")

    def links():
        return [port["link"] for port in sensor.ask("status")["ports"]]

    wait_until(lambda: links() == ["up", "up"], "the links")
    wire.outside.run("ip", "link", "set", "c0", "down")
    wait_until(lambda: b"NO-CARRIER" in wire.outside.run("ip", "link", "show", "s0"), "the far side to notice")
    assert links() == ["down", "held down"]
    assert "port m0 has lost its link" in sensor.output
    wire.outside.run("ip", "link", "set", "c0", "up")
    wait_until(lambda: links() == ["up", "up"], "the links to come back")
    wire.near = wire.raw("c0")
    assert wire.passes(b"good") and not wire.passes(b"evil")
    assert sensor.stop().counters["port.link_failures"] == 1
