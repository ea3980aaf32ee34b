"""What the logs and the summary say."""

import base64
import os
import pty
import subprocess

import pytest

from traffic import CLIENT, SERVER, Conversation, ethernet, icmp, pcap, tcp, udp

RULE = (
    'drop http any any -> any any (msg:"Say \\"no\\" to café"; http.uri; content:"/admin"; target:dest_ip; '
    "classtype:web-application-attack; metadata:cve 2020_1, created_at 2020_01_02, cve 2020_2; sid:7; rev:3;)"
)
ANY_DATAGRAM = 'alert udp any any -> any any (msg:"m"; content:"a"; sid:1;)'


@pytest.fixture(autouse=True)
def time_zone(monkeypatch):
    monkeypatch.setenv("TZ", "EET-2")


def visit(agent=b"curl"):
    head = b"GET /admin HTTP/1.1\r\nHost: example.com\r\nUser-Agent: %s\r\n\r\n" % agent
    return [ethernet(packet, vlans=[10, 20]) for packet in Conversation().open().send(head).packets]


def test_an_alert_has_what_log_readers_need(weir):
    extras = [word for name in ("rule", "payload", "packet") for word in ("--set", f"output.{name}=yes")]
    frames = visit()
    (event,) = weir(RULE, frames, "--set", "sensor-name=edge-1", *extras, inline=True).alerts
    assert 0 < event.pop("flow_id") < 2**53
    assert base64.b64decode(event.pop("packet")) == frames[3]
    assert base64.b64decode(event.pop("payload")).startswith(b"GET /admin")
    assert event.pop("http").items() >= {"url": "/admin", "http_method": "GET"}.items()
    assert event == {
        "timestamp": "2023-11-15T00:13:20.004000+0200",
        "event_type": "alert",
        "vlan": [10, 20],
        "src_ip": CLIENT,
        "src_port": 40000,
        "dest_ip": SERVER,
        "dest_port": 80,
        "proto": "TCP",
        "ip_v": 4,
        "tx_id": 0,
        "app_proto": "http",
        "direction": "to_server",
        "alert": {
            "action": "blocked",
            "gid": 1,
            "signature_id": 7,
            "rev": 3,
            "signature": 'Say "no" to café',
            "category": "Attack on a web application",
            "severity": 1,
            "source": {"ip": CLIENT, "port": 40000},
            "target": {"ip": SERVER, "port": 80},
            "metadata": {"cve": ["2020_1", "2020_2"], "created_at": ["2020_01_02"]},
            "rule": RULE,
        },
        "flow": {
            "pkts_toserver": 3,
            "pkts_toclient": 1,
            "bytes_toserver": len(frames[0] + frames[2] + frames[3]),
            "bytes_toclient": len(frames[1]),
            "start": "2023-11-15T00:13:20.001000+0200",
            "src_ip": CLIENT,
            "src_port": 40000,
            "dest_ip": SERVER,
            "dest_port": 80,
        },
        "stream": 0,
        "packet_info": {"linktype": 1, "linktype_name": "EN10MB"},
        "host": "edge-1",
    }


def test_bytes_from_a_rule_stay_text(weir):
    rule = 'alert udp any any -> any any (content:"a"; metadata:a"}b c"]d; sid:1;)'
    (event,) = weir(rule, [ethernet(udp(b"a"))]).events
    assert event["alert"]["metadata"] == {'a"}b': ['c"]d']}


def test_bytes_from_the_wire_stay_text(weir):
    rule = 'alert http any any -> any any (http.user_agent; content:"}"; sid:1;)'
    (event,) = weir(rule, visit(b'"}\\\x1b\xff\xc3\xa9')).events
    assert event["http"]["http_user_agent"] == '"}\\\x1bÿé'


@pytest.mark.parametrize(("inline", "mark"), [(True, "[Drop]"), (False, "[wDrop]")])
def test_fast_log(weir, inline, mark):
    run = weir(RULE, visit(), "--set", "output.fast=yes", inline=inline)
    assert (run.folder / "fast.log").read_text() == (
        f'11/15/2023-00:13:20.004000  {mark} [**] [1:7:3] Say "no" to café [**] '
        f"[Classification: Attack on a web application] [Priority: 1] {{TCP}} {CLIENT}:40000 -> {SERVER}:80\n"
    )
    assert run.alerts[0]["alert"].get("would_block", False) != inline


@pytest.mark.parametrize(
    ("packet", "expected"),
    [
        (tcp(b"a", "128.232.110.120", "66.35.250.204", 34855, 80), "1:LQU9qZlK+B5F3KDmev6m5PMibrg="),
        (tcp(b"a", "66.35.250.204", "128.232.110.120", 80, 34855), "1:LQU9qZlK+B5F3KDmev6m5PMibrg="),
        (icmp(b"a", "192.168.0.89", "192.168.0.1", kind=8), "1:X0snYXpgwiv9TZtqg64sgzUn6Dk="),
        (icmp(b"a", "192.168.0.1", "192.168.0.89", kind=0), "1:X0snYXpgwiv9TZtqg64sgzUn6Dk="),
    ],
    ids=["tcp", "tcp reply", "ping", "ping reply"],
)
def test_community_id_is_that_of_the_specification(weir, packet, expected):
    rule = 'alert ip any any -> any any (content:"a"; sid:1;)'
    assert weir(rule, [ethernet(packet)], "--set", "output.community-id=yes").alerts[0]["community_id"] == expected


def test_logs_are_appended_to(weir):
    flags = ["-l", weir.folder / "logs"]
    for _ in range(2):
        weir(RULE, visit(), *flags)
    assert (weir.folder / "logs" / "eve.json").read_text().count('"signature_id":7') == 2


def test_a_capture_loses_no_alert_to_a_full_queue(weir):
    frames = [ethernet(udp(b"a" * 1400, dport=9))] * 5000
    run = weir(ANY_DATAGRAM, frames, "--set", "output.queue=512kb", "--set", "output.packet=yes")
    assert len(run.alerts) == len(frames)


def test_a_full_disk_tears_no_line(weir, program):
    capture = weir.file("a.pcap", pcap([ethernet(udp(b"a", dport=9))] * 100))
    command = [program, "-r", capture, "-S", weir.file("a.rules", ANY_DATAGRAM), "-l", weir.folder]
    done = subprocess.run(["prlimit", "--fsize=5000", *command], capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "events are being lost" in done.stderr
    assert "not every event could be logged" in done.stderr  # a frame unaccounted for would be named instead
    log = (weir.folder / "eve.json").read_text()
    assert log.endswith("}\n")
    assert f"output.lines_lost {100 - len(log.splitlines())} " in " ".join(done.stdout.split())


def test_the_summary(weir):
    summary = " ".join(weir(RULE, visit(), "--profile", inline=True).output.split())
    for expected in ("packets: 5 (", "Gbit/s", "flows: 1 alerts: 1 forwarded: 3 dropped: 2 rule 1 ", "options 20.00%"):
        assert expected in summary
    assert "fingerprint" in summary
    assert "limits met" not in summary and "-k none" not in summary


def test_the_summary_names_limits_that_were_met(weir):
    talks = [Conversation(client_port=port).open().send(b"a").reply(b"b") for port in range(1000, 1100)]
    output = weir(RULE, [frame for talk in talks for frame in talk.frames], "--set", "flow.capacity=4").output
    assert "flow.no_room" in output.partition("limits met")[2]


def test_bad_checksums_name_the_cure(weir):
    rule = 'alert tcp any any -> any any (flow:established; content:"attack"; sid:1;)'
    frames = Conversation(server_port=9).open().send(b"an attack", size=5, bad_checksum=True).frames
    assert "`-k none`" in weir(rule, frames).output
    assert weir(rule, frames, "-k", "none").sids == [1]


def test_progress_shows_on_a_terminal(weir, program):
    terminal, its_other_end = pty.openpty()
    command = [program, "-r", "-", "-S", weir.file("a.rules", RULE), "-l", weir.folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=its_other_end) as process:
        os.close(its_other_end)
        process.stdin.write(pcap(visit()))
        process.stdin.flush()
        shown = b""
        while b"5 packets, 1 alerts" not in shown:
            shown += os.read(terminal, 100)
            assert len(shown) < 1000
    os.close(terminal)
    assert process.returncode == 0
