"""New rules, and lost links, while traffic crosses."""

import hashlib
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from conftest import ROOT, need
from graphs import graph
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


@pytest.mark.parametrize("command", [["reload"], ["try", "test.rules"]], ids=["reload", "try"])
def test_a_match_goes_on_when_other_rules_come_to_share_its_fast_pattern(wire, command):
    early, late = "qzx-early-kjv-1", "vkq-later-xzj-2"

    def sharing(word, count):
        others = (f'alert tcp any any -> any 9 (content:"{word}"; sid:{sid};)\n' for sid in range(10, 10 + count))
        return f'drop tcp any any -> any any (content:"{early}"; content:"{late}"; sid:1;)\n' + "".join(others)

    sensor = wire.weir(sharing(early, 3))
    talk = Conversation().open().send(f"{early} and some way on".encode())
    before = len(wire.cross(*talk.frames))
    (sensor.folder / "test.rules").write_text(sharing(late, 30))
    sensor.weirctl(*command)
    assert wire.cross(*talk.send(late.encode()).frames[before:]) == []
    assert sensor.stop().sids == [1]


def test_a_new_address_rule_stops_an_open_flow(wire):
    sensor = wire.weir(drop("evil"), "--set", "vars.BAD=10.1.2.3")
    assert wire.passes(b"one", src="10.1.2.3")
    (sensor.folder / "test.rules").write_text("drop ip $BAD any -> any any (sid:2;)\n")
    assert sensor.weirctl("reload").endswith("1 added, 1 removed, 0 changed, 0 refused\ndone\n")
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


def lenient(wire, files, *flags):
    """Unlike the other tests' sensors, this one runs on when a rule is refused."""
    folder = wire.lab.folder / "sensor"
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    return wire.weir(None, *flags, strict=False)


GUARD = drop("evil", 70)
OTHERS = drop("one", 1) + drop("two", 2)
MISTAKES = {
    "keyword": (GUARD.replace("content", "contnet"), "sid 70 is in force, and has become unreadable at local.rules:2"),
    "quote": (GUARD.replace('"; content', "; content"), "closing quote"),
    "action": (GUARD.replace("drop", "dorp"), "`dorp` is not an action"),
    "sid keyword": (GUARD.replace("sid", "sdi"), "would be lost while local.rules:2 is unreadable"),
    "another rule's sid": (GUARD.replace("70", "1"), "duplicate sid"),
    "cut in the sid": (GUARD[:-4], "does not end"),
    "cut in the header": (GUARD[:2], "does not begin a rule"),
    "cut and appended to": (GUARD[:30] + drop("new", 9), "would be lost"),
}


def test_a_mistake_does_not_remove_a_rule(wire):
    head = "var NOTHING 192.0.2.1\n"
    sensor = lenient(wire, {"test.rules": OTHERS, "local.rules": head + GUARD}, "-S", "local.rules")
    local = sensor.folder / "local.rules"
    cases = [(head + text, reason) for text, reason in MISTAKES.values()] + [("", "local.rules is empty")]
    for text, reason in cases:
        local.write_text(text)
        said = sensor.weirctl("reload", status=1)
        assert "removed: sid 70 (drop) evil\n" in said and reason in said and "--force" in said
        assert not wire.passes(b"evil")

    local.write_text(MISTAKES["keyword"][0])
    assert "unreadable" in sensor.weirctl("reload-rules", status=1)
    asks = [
        lambda: sensor.process.send_signal(signal.SIGHUP),
        lambda: sensor.process.send_signal(signal.SIGUSR2),
        lambda: sensor.weirctl("ruleset-reload-nonblocking"),
    ]
    for count, ask in enumerate(asks, len(cases) + 2):
        ask()
        wait_until(lambda count=count: sensor.output.count("reload failed") == count, "the refusal")
    assert not wire.passes(b"evil")
    assert "usage" in sensor.weirctl("reload", "--forse", status=1)
    assert "refused: local.rules:1: sid 70: unknown keyword" in sensor.weirctl("reload", "--force")
    assert wire.passes(b"evil")


def test_a_mistake_does_not_weaken_a_rule(wire):
    rules = "ipvar HOME_NET 192.0.2.0/24\nalert ip $HOME_NET any -> any 7 (sid:1;)\n"
    sensor = lenient(wire, {"test.rules": rules, "drop.conf": "1\n"}, "--set", "rules.drop=file:drop.conf")
    (sensor.folder / "test.rules").write_text(rules.replace("ipvar", "ipvr"))
    assert "would be changed while test.rules:1 is unreadable" in sensor.weirctl("reload", status=1)
    (sensor.folder / "test.rules").write_text(rules)
    (sensor.folder / "drop.conf").write_text("")
    assert "drop.conf is empty" in sensor.weirctl("reload", status=1)
    assert not wire.passes(b"x", src="192.0.2.9", dport=7)


def test_a_fall_by_more_than_half_needs_force(wire):
    rules = [drop(f"<{n}>", n) for n in range(1, 101)]
    sensor = wire.weir("".join(rules))
    (sensor.folder / "test.rules").write_text("".join(rules[:49]))
    said = sensor.weirctl("reload", status=1)
    assert "from 100 to 49" in said and "removed: 31 more" in said and not wire.passes(b"<100>")
    (sensor.folder / "test.rules").write_text("".join(rules[:50]))
    sensor.weirctl("reload")
    (sensor.folder / "test.rules").write_text(rules[0])
    sensor.weirctl("reload", status=1)
    sensor.weirctl("reload", "--force")
    assert wire.passes(b"<2>") and not wire.passes(b"<1>")
    (sensor.folder / "test.rules").write_text("")
    assert "no rule is usable" in sensor.weirctl("reload", "--force", status=1)


def test_a_reload_says_what_changed(wire):
    kept = "junk from long ago\n" + drop("tuned", 3) + "drop ip $BAD any -> any any (sid:4;)\n" + drop("same", 5)
    files = {"test.rules": kept + OTHERS, "weir.yaml": "vars: {BAD: 10.9.0.1}"}
    sensor = lenient(wire, files, "-c", "weir.yaml")
    (sensor.folder / "test.rules").write_text(
        kept + drop("uno", 1) + drop("six", 6) + "drop ip any any -> any any (lua:a; sid:7;)"
    )
    (sensor.folder / "weir.yaml").write_text(
        "vars: {BAD: 10.9.0.2}\nrules: {alert: 3}\nworkers: {count: 2}\nmetrics: {address: '::1'}"
    )
    *lines, last = sensor.weirctl("reload").splitlines()
    assert last == "done" and all(line in sensor.output for line in lines)
    assert sorted(lines[:2]) == [
        "needs a restart: metrics.address takes effect at the next start, when '127.0.0.1' becomes '::1'",
        "needs a restart: workers.count takes effect at the next start, when '1' becomes '2'",
    ]
    assert lines[2:] == [
        "added: sid 6 (drop) six",
        "removed: sid 2 (drop) two",
        "changed: sid 1 (drop) uno",
        "changed: sid 3 (drop, now alert) tuned",
        "changed: sid 4 (drop)",
        "refused: test.rules:7: sid 7: lua: left out on purpose: weir runs no Lua",
        "refused: test.rules:1: `junk` does not begin a rule",
        "5 rules, from 5: 1 added, 1 removed, 3 changed, 2 refused",
    ]


def test_list_files_are_read_again(wire):
    policy = graph(
        "{id: 1, filter: {sources: {file: bad.txt}}, match: drop, mismatch: 2}",
        "{id: 2, rules: default, match: out, mismatch: out}",
        initial="{id: out, filter: {sources: {file: good.txt}}}, {id: 1}",
    )
    config = policy + "threshold-file: t.config\nrules: {disable: 'file:off.conf'}\n"
    files = {"bad.txt": "10.7.0.1", "good.txt": "10.7.0.8", "off.conf": "1", "t.config": ""}
    sensor = lenient(wire, {"test.rules": OTHERS + GUARD, "weir.yaml": config, **files}, "-c", "weir.yaml")
    sensor.weirctl("policy", "set-node", "{id: 9, filter: udp, match: out, mismatch: out}")
    assert wire.passes(b"one") and wire.passes(b"x", src="10.7.0.2")

    (sensor.folder / "bad.txt").write_text("10.7.0.2\n10.7.0.3\n")
    sensor.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "reloaded" in sensor.output, "the reload")
    assert "changed: the lists of node 1, from 1 lines to 2" in sensor.output
    assert wire.passes(b"x", src="10.7.0.1") and not wire.passes(b"x", src="10.7.0.2")

    for name, text in {"good.txt": "10.7.0.3", "off.conf": "2", "t.config": "suppress gen_id 1, sig_id 1"}.items():
        (sensor.folder / name).write_text(text)
    (sensor.folder / "bad.txt").write_text("10.7.0.2\n10.7.")
    assert "node 1: ./bad.txt:2: `10.7.` is not an address" in sensor.weirctl("reload", status=1)
    assert wire.passes(b"one") and not wire.passes(b"x", src="10.7.0.3")

    (sensor.folder / "bad.txt").write_text("10.7.0.2\n10.7.0.3\n")
    (sensor.folder / "weir.yaml").write_text(config.replace("match: drop", "match: out"))
    assert "needs a restart: the policy graph" in sensor.weirctl("reload")
    assert wire.passes(b"two") and not wire.passes(b"one") and wire.passes(b"x", src="10.7.0.3", sport=5)
    assert not wire.passes(b"x", src="10.7.0.2") and "{id: 9," in sensor.weirctl("policy", "show")
    assert sensor.stop().sids == []


@pytest.mark.parametrize("has_suricata", [False, True])
def test_the_documented_suricata_update_line(wire, has_suricata):
    """It runs offline, in a mount namespace whose /etc and /var/lib are the test's."""
    need("suricata-update")
    line = re.search(r"^    suricata-update (.*\\\n)*.*", (ROOT / "docs/migrating.md").read_text(), re.M)[0]
    line = line.replace("/usr/bin/weir", "/usr/local/sbin/weir")
    sensor = wire.weir(drop("old"), strict=False)
    folder = sensor.folder
    files = {"etc/weir/weir.yaml": "vars: {HOME_NET: any}", "etc/suricata/drop.conf": "5\n"}
    if has_suricata:
        files["etc/suricata/suricata.yaml"] = "vars: {address-groups: {HOME_NET: any}}"
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "lib/weir/rules").mkdir(parents=True)
    mounts = f"mount --bind etc /etc; mount --bind lib /var/lib; mount --bind {sensor.program.parent} /usr/local/sbin"

    def update(text):
        (folder / "feed.rules").write_text(text)
        script = f"{mounts}; PATH=/usr/local/sbin:/usr/bin; {line} --url {(folder / 'feed.rules').as_uri()}"
        shutil.rmtree(folder / "lib/suricata", ignore_errors=True)  # its cache of downloads
        command = wire.middle.command("unshare", "--mount", "sh", "-ec", script)
        return subprocess.run(command, cwd=folder, check=False).returncode

    (folder / "test.rules").unlink()
    (folder / "test.rules").symlink_to("lib/weir/rules/suricata.rules")
    feed = drop("new", 5).replace("drop udp any", "alert udp $HOME_NET")
    assert update(feed) == 0
    assert wire.passes(b"old") and not wire.passes(b"new", src="10.0.0.1")
    assert update(feed.replace("content", "nonsense")) != 0
    assert "nonsense" not in (folder / "test.rules").read_text()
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
