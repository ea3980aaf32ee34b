"""Trying, promoting and rolling back rules, and answering a complaint, on live traffic."""

import signal

import pytest

from lab import CLIENT, Lab, fetch, request, wait_until
from traffic import ethernet, udp
from wire import wire as wire

GOOD = 'drop http any any -> any any (msg:"attack"; http.uri; content:"/attack"; sid:1;)\n'
BAD = GOOD + 'drop http any any -> any any (msg:"too broad"; http.uri; content:"/cart"; sid:2;)\n'


def drop(*words):
    return "".join(f'drop udp any any -> any any (content:"<{sid}>"; sid:{sid};)\n' for sid in words)


def blocked(wire):
    return [sid for sid in range(1, 5) if not wire.passes(b"<%d>" % sid)]


def test_the_walk_through_of_the_manual(program, tmp_path, weir):
    with Lab(program, tmp_path) as lab:
        client, middle, server = lab.hosts_in_a_row()
        lab.serve(server)
        sensor = lab.weir(middle, GOOD, "-i", "m0", "-i", "m1")
        (sensor.folder / "update.rules").write_text(BAD)

        assert "added: sid 2 (drop) too broad" in sensor.weirctl("try", "update.rules")
        fetch(lab.enter_context(client.connect()), "/cart")
        report = sensor.weirctl("try", "--report", "--max-new-blocks", "0", status=1)
        assert f"1 by sid 2 (drop) too broad\n    clients: {CLIENT}\n" in report and sensor.alerts == []

        sensor.weirctl("promote")
        stuck = lab.enter_context(client.connect())
        stuck.sendall(request("/cart"))
        wait_until(lambda: sensor.ask("why", CLIENT)["count"], "the block")
        answer = sensor.weirctl("why", CLIENT, "--pcap", "evidence.pcap")
        assert "blocked by sid 2 too broad" in answer and "in http.uri: /cart\n" in answer
        assert weir(BAD, (sensor.folder / "evidence.pcap").read_bytes()).sids == [2]
        assert "blocked by sid 2" in sensor.weirctl("flows")
        wait_until(lambda: any(event.get("drop", {}).get("signature_id") == 2 for event in sensor.events), "a resend")
        assert 'weir_rule_drop_total{sid="2"} ' in sensor.weirctl("metrics")

        assert "1 flows unblocked" in sensor.weirctl("allow", CLIENT, "--sid", "2", "--for", "10m")
        assert stuck.recv(12).endswith(b"200")
        assert f"allowed  {CLIENT} past sid 2" in sensor.weirctl("status")
        lab.enter_context(client.connect()).sendall(request("/attack"))
        wait_until(lambda: sensor.ask("why", CLIENT)["count"] == 2, "the other rule")

        assert "removed: sid 2" in sensor.weirctl("rollback")
        sensor.weirctl("allow", CLIENT, "--sid", "2", "--for", "0")
        fetch(lab.enter_context(client.connect()), "/cart")


def test_promote_and_rollback_outlast_a_restart_until_the_files_change(wire):
    sensor = wire.weir(drop(1, 2))
    candidate = sensor.folder / "new.rules"
    candidate.write_text(drop(2, 3))
    assert "no rules are being tried" in sensor.weirctl("promote", status=1)
    assert "no promote" in sensor.weirctl("rollback", status=1)
    sensor.weirctl("try", "new.rules")
    candidate.write_text("what was tried is what is promoted")
    assert blocked(wire) == [1, 2]
    sensor.weirctl("promote")
    assert blocked(wire) == [2, 3] and "trying" not in sensor.ask("status")
    for step, wanted in ((None, [2, 3]), ("reload", [2, 3]), ("rollback", [1, 2]), (None, [1, 2])):
        if step:
            sensor.weirctl(step)
        else:
            sensor.stop()
            sensor = wire.weir(None)
        assert blocked(wire) == wanted
    assert "no promote" in sensor.weirctl("rollback", status=1)
    (sensor.folder / "test.rules").write_text(drop(1, 4))
    sensor.weirctl("reload")
    assert blocked(wire) == [1, 4] and not (sensor.folder / "weir.promoted").exists()


def test_an_update_in_place_can_be_rolled_back(wire):
    sensor = wire.weir(drop(1))
    (sensor.folder / "test.rules").write_text(drop(2))
    for words in ("try", "test.rules"), ("promote",), ("rollback",):
        sensor.weirctl(*words)
    sensor.stop()
    sensor = wire.weir(None)
    assert blocked(wire) == [1]
    sensor.stop()
    store = sensor.folder / "weir.promoted"
    store.write_bytes(store.read_bytes()[:-1])
    assert "weir.promoted, which is damaged" in wire.weir(None).output and blocked(wire) == [2]


def test_a_trial_that_comes_and_goes_repeats_no_alert(wire):
    sensor = wire.weir("alert ip any any -> any any (sid:1;)")
    (sensor.folder / "new.rules").write_text(drop(2))
    assert "no rule is usable" not in sensor.weirctl("try", "missing.rules", status=1)
    assert "failure" not in sensor.ask("status")["rules"]
    with wire.steady_traffic(b"<2>"):
        for words in ["new.rules"], ["new.rules"], ["--report"], ["--stop"], ["new.rules"]:
            sensor.weirctl("try", *words)
        sensor.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "have not changed" in sensor.output, "the signal")
        assert "trying" in sensor.ask("status")
    ports = [alert["src_port"] for alert in sensor.stop().alerts]
    assert len(ports) == len(set(ports))


def test_a_reload_ends_the_trial(wire):
    sensor = wire.weir(drop(1))
    sensor.weirctl("try", "test.rules")
    assert "the trial has ended" in sensor.weirctl("reload")
    sensor.weirctl("try", "--report", status=1)


def test_an_exemption_is_for_one_host_outlasts_a_restart_and_expires(wire):
    sensor = wire.weir(drop(1, 2))
    sensor.weirctl("allow", "192.0.2.1", "--for", "1h")
    sensor.stop()
    sensor = wire.weir(None)
    assert wire.passes(b"<1>", src="192.0.2.1") and not wire.passes(b"<1>", src="192.0.2.2")
    sensor.weirctl("allow", "192.0.2.1", "--for", "1s")
    wait_until(lambda: "192.0.2.1 is no longer exempt" in sensor.output, "the end")
    assert not wire.passes(b"<1>", src="192.0.2.1") and sensor.ask("status")["allowed"] == []


@pytest.mark.parametrize(
    "words", ["192.0.2.1", "host --for 1m", "::1 --for 10", "::1 --for 8d", "::1 --sid x --for 1m"]
)
def test_a_mistake_exempts_nobody(wire, words):
    sensor = wire.weir(drop(1))
    sensor.weirctl("allow", *words.split(), status=1)
    assert sensor.ask("status")["allowed"] == []


def test_log_options_change_with_a_reload(wire, tmp_path):
    config = tmp_path / "weir.yaml"
    config.write_text("")
    sensor = wire.weir(drop(1), "-c", str(config))
    config.write_text("output: {eve-types: nonsense}")
    assert "logs: they stay as they are" in sensor.weirctl("reload")
    config.write_text("output: {payload: yes, fast: yes, flow: yes}")
    report = sensor.weirctl("reload")
    assert "logs: output.payload is now 'yes'" in report and "needs a restart" not in report
    wire.cross(ethernet(udp(b"<1>")))
    run = sensor.stop()
    assert run.alerts[0]["payload"] == "PDE+" and "[Drop]" in (sensor.folder / "fast.log").read_text()
    assert any(event["event_type"] == "flow" for event in run.events)
