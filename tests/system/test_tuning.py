"""threshold.config, and turning rules on, off or to drop without editing them."""

import os
import re
import subprocess

import pytest

from traffic import CLIENT, SERVER, Conversation, Record, ethernet, udp

OTHER = "10.9.9.9"
RULES = """
alert udp any any -> any any (content:"a"; classtype:misc-activity; metadata:policy balanced-ips drop; sid:1;)
alert udp any any -> any any (content:"a"; classtype:trojan-activity; metadata:policy balanced-ips alert; sid:2;)
drop udp any any -> any any (content:"a"; classtype:trojan-activity; metadata:confidence Low; sid:3;)
# alert me about this (if you like)
#alert udp any any -> any any (content:"a"; classtype:misc-activity; metadata:a b, policy balanced-ips drop; sid:4;)
"""


def rule(action="alert", options=""):
    return f'{action} udp any any -> any any (content:"a"; {options} sid:1;)\n'


def datagrams(count, source=CLIENT, pause=0):
    """The source port numbers them."""
    return [Record(ethernet(udp(b"a", source, SERVER, 1000 + i, 9)), pause) for i in range(count)]


def tuned(weir, config, rules, frames, *flags, **options):
    path = weir.file("threshold.config", config)
    return weir(rules, frames, "--set", f"threshold-file={path}", *flags, inline=True, **options)


def alerted(run):
    return [alert["src_port"] - 1000 for alert in run.alerts]


@pytest.mark.parametrize(
    ("line", "sources"),
    [
        ("gen_id 1, sig_id 1", []),
        ("gen_id 0, sig_id 0", []),
        ("gen_id 2, sig_id 0", [CLIENT, OTHER]),
        ("gen_id 1, sig_id 1, track by_src, ip [10.9.0.0/16, 2001:db8::1]", [CLIENT]),
        (f"gen_id 1, sig_id 1, track by_dst, ip {OTHER}", [CLIENT, OTHER]),
        (f"gen_id 1, sig_id 1, track by_either, ip {SERVER}", []),
        ("gen_id 1, sig_id 1, track by_src, ip $SCANNERS", [CLIENT]),
        (f"gen_id 1, sig_id 1, track by_src, ip 192.0.2.1,{OTHER}", [CLIENT]),
        (f"gen_id 1, ip 2001:db8::1, $SCANNERS , {CLIENT}, track by_src, sig_id 1", []),
        ("gen_id 1, sig_id 1, track by_src, ip any", []),
    ],
)
def test_suppress_quiets_an_alert_but_not_a_drop(weir, line, sources):
    frames = datagrams(1) + datagrams(1, OTHER)
    run = tuned(weir, f"suppress {line}", rule("drop"), frames, "--set", f"vars.SCANNERS={OTHER}")
    assert [alert["src_ip"] for alert in run.alerts] == sources
    assert [event["alert"]["signature_id"] for event in run.events if event["event_type"] == "drop"] == [1, 1]


OWN = "threshold:type limit, track by_src, count 1, seconds 60;"


@pytest.mark.parametrize(
    ("line", "options", "expected"),
    [
        ("threshold gen_id 1, sig_id 1, type limit, count 2", "", [0, 1]),
        ("event_filter gen_id 1, sig_id 1, type threshold, count 2", "", [1, 3, 5]),
        ("threshold gen_id 1, sig_id 0, type both, count 3", "", [2]),
        ("threshold gen_id 1, sig_id 1, type limit, count 2", OWN, [0, 1]),
        ("threshold gen_id 1, sig_id 0, type limit, count 2", OWN, [0]),
        ("event_filter gen_id 1, sig_id 1, type limit, count -1", OWN, [0, 1, 2, 3, 4, 5]),
    ],
)
def test_thresholds(weir, line, options, expected):
    assert alerted(tuned(weir, f"{line}, track by_src, seconds 60", rule(options=options), datagrams(6))) == expected


@pytest.mark.parametrize(("dialect", "dropped"), [("suricata", 2), ("snort2", 4)])
@pytest.mark.parametrize("is_own", [False, True])
def test_only_in_suricata_does_a_drop_wait_for_its_threshold(weir, dialect, dropped, is_own):
    rate = "type threshold, track by_dst, count 2, seconds 60"
    line, options = ("", f"threshold:{rate};") if is_own else (f"event_filter gen_id 1, sig_id 1, {rate}", "")
    run = tuned(weir, line, rule("drop", options), datagrams(4), "--dialect", dialect)
    assert (alerted(run), run.counters["drop.rule"]) == ([1, 3], dropped)


def test_a_rate_filter_holds_its_action_until_the_timeout(weir):
    line = "rate_filter gen_id 1, sig_id 1, track by_src, count 2, seconds 1, new_action drop, timeout 10"
    frames = datagrams(4) + datagrams(1, OTHER) + datagrams(2, pause=6)
    actions = [alert["alert"]["action"][0] for alert in tuned(weir, line, rule(), frames).alerts]
    assert "".join(actions) == "aabb" + "a" + "ba"


def test_workers_share_a_count(weir):
    line = "threshold gen_id 1, sig_id 1, type limit, track by_dst, count 5, seconds 60"
    frames = [frame for host in range(1, 40) for frame in datagrams(1, f"10.8.0.{host}")]
    assert len(tuned(weir, line, rule(), frames, "--workers", "3").alerts) == 5


def test_a_file_as_users_save_it(weir):
    config = "\ufeff# ours\r\n\r\nTHRESHOLD gen_id 1,\tsig_id 1, \\\r\n"
    config += " type limit, track by_src, count 1, seconds 9 # (why)\r\n"
    run = tuned(weir, config + "suppress gen_id 119, sig_id 4\r\n", rule(), datagrams(3))
    assert alerted(run) == [0] and "threshold.config:5: the line names no rule" in run.output


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("supress gen_id 1, sig_id 1", "`supress` is not suppress"),
        ("suppress gen_id 1, sig_id 1, sig_id 2", "`sig_id` is given twice"),
        ("suppress gen_id 1, sig_id 1, ip 10.0.0.1, trak by_src", "`trak` is not an address"),
        ("suppress sig_id 1", "it needs gen_id and sig_id"),
        ("suppress gen_id 1, sig_id 1, track by_src", "give both `track` and `ip`"),
        ("threshold gen_id 1, sig_id 1, count 1", "it needs type, track, count and seconds"),
        ("rate_filter gen_id 1, sig_id 1, track by_src, count 1, seconds 1", "it needs new_action and timeout"),
    ],
)
def test_a_bad_line_is_named(weir, line, message):
    flags = ["--set", f"threshold-file={weir.file('t.config', f'# first{chr(10)}{line}')}"]
    assert f"t.config:2: {message}" in weir.command("-T", "-S", weir.file("a.rules", rule()), *flags, status=1).output


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ([], "1 2 3!"),
        (["disable=2, 1:3"], "1"),
        (["disable=classtype:trojan-activity", "enable=3"], "1 3!"),
        (["enable=classtype:misc-activity", "disable=1"], "2 3! 4"),
        (["disable=all", "enable=policy:balanced", "drop=policy:balanced"], "1! 2 4!"),
        (["drop=group:test.*", "alert=metadata:confidence low"], "1! 2! 3"),
        (["drop=1-2"], "1! 2! 3!"),
        (["disable=2-9, 1-2, 2-2, 2:1-5", "enable=2"], "2"),
        (["drop=group:test.rules", "alert=metadata:CONFIDENCE"], "1! 2! 3"),
        (["disable=policy:Balanced-IPS"], "3!"),
    ],
)
def test_rules_are_turned_on_off_or_to_drop(weir, settings, expected):
    run = weir(RULES, datagrams(1), *[word for each in settings for word in ("--set", f"rules.{each}")], inline=True)
    shown = [f"{each['alert']['signature_id']}{'!' * (each['alert']['action'] == 'blocked')}" for each in run.alerts]
    assert " ".join(sorted(shown)) == expected


def test_lists_come_from_yaml_and_from_files(weir):
    listed = weir.file("disable.conf", "# noisy\r\n1:2 # since May\r\n99\r\n")
    run = weir(RULES, datagrams(1), "-c", weir.file("a.yaml", f"rules:\n  disable: [3, 'file:{listed}']\n"))
    assert run.sids == [1] and "disable.conf:3: `99` names no rule" in run.output
    assert "rules.drop: `trojan`: expected" in weir(RULES, [], "--set", "rules.drop=trojan", status=1).output


def test_a_flowbit_setter_neither_drops_nor_goes_missing(weir):
    rules = """
    alert tcp any any -> any any (content:"one"; flowbits:set,a; flowbits:noalert; sid:1;)
    alert tcp any any -> any any (content:"two"; flowbits:isset,a; flowbits:set,b; sid:2;)
    alert tcp any any -> any any (content:"three"; flowbits:isset,b; sid:3;)
    """
    frames = Conversation(server_port=9).open().send(b"one").reply(b"two").send(b"three").frames
    assert weir(rules, frames, "--set", "rules.disable=1-2").sids == [3]
    assert weir(rules, frames, "--set", "rules.drop=1", inline=True).forwarded == frames


def test_overlapping_suppressions_of_every_width_add_up(weir):
    config = """
    suppress gen_id 1, sig_id 1, track by_src, ip 10.8.0.2-10.8.0.6
    suppress gen_id 1, sig_id 1, track by_src, ip 10.8.0.3
    suppress gen_id 1, sig_id 1, track by_either, ip 10.8.0.5-10.8.0.7
    suppress gen_id 1, sig_id 0, track by_src, ip 10.8.0.9
    suppress gen_id 0, sig_id 0, track by_src, ip 10.8.0.11
    suppress gen_id 0, sig_id 0, track by_dst, ip 10.8.0.12
    suppress gen_id 1, sig_id 2, track by_src, ip 10.8.0.1
    """
    frames = [frame for host in range(1, 13) for frame in datagrams(1, f"10.8.0.{host}")]
    alerts = tuned(weir, config, rule(), frames).alerts
    assert [int(alert["src_ip"].split(".")[3]) for alert in alerts] == [1, 8, 10, 12]


@pytest.mark.parametrize(("first", "second"), [(0, 1), (1, 0)])
def test_the_first_rate_filter_in_the_file_decides(weir, first, second):
    line = "rate_filter gen_id 1, sig_id {}, track by_src, count {}, seconds 9, new_action {}, timeout 9\n"
    run = tuned(weir, line.format(first, 2, "alert") + line.format(second, 1, "drop"), rule(), datagrams(3))
    assert [alert["alert"]["action"] for alert in run.alerts] == ["allowed", "blocked", "allowed"]


def test_only_entries_that_name_no_rule_are_reported(weir):
    run = weir(RULES, [], "--set", "rules.drop=1, 1, 1-2, 2-8, 5-7, group:t*, group:*s, group:x*, all")
    assert re.findall("`(.*)` names no rule", run.output) == ["5-7", "group:x*"]


def test_long_lists_cost_their_length_and_not_that_times_the_rules(weir):
    """Kept for each rule apart, these lines would take 12 GiB, and comparing each with each rule minutes."""
    sids = range(1, 20001)
    rules = "".join(
        f'alert udp any any -> any any (content:"<{n}>"; flowbits:isset,b{n - 1}; flowbits:set,b{n}; sid:{n};)\n'
        for n in sids
    )
    lines = "".join(
        f"suppress gen_id 1, sig_id 0, track by_src, ip 10.1.{n >> 8}.{n & 255}\n"
        f"rate_filter gen_id 0, sig_id 0, track by_src, count {n}, seconds 1, new_action drop, timeout 1\n"
        f"threshold gen_id 1, sig_id {n}, type limit, track by_src, count 1, seconds 1\n"
        for n in sids
    )
    chain = weir.file("disable.conf", "".join(f"{n}\n" for n in sids[:-1]))
    flags = ["--set", f"threshold-file={weir.file('t.config', lines)}", "--set", f"rules.disable=file:{chain}"]
    with subprocess.Popen(
        [weir.program, "-T", "-S", weir.file("a.rules", rules), *flags], stdout=subprocess.PIPE
    ) as run:
        assert run.stdout.read() == b"rules: 20000 loaded, 0 refused, 0 disabled\n"
        assert os.wait4(run.pid, 0)[2].ru_maxrss < 1 << 20  # KiB


def test_a_list_may_name_rules_by_regular_expression(weir):
    path = weir.file("disable.conf", "re:CLASSTYPE:trojan.{1,9}; metadata:(conf|#)  # a comment\nre: sid:1;\n")
    flags = ["--set", f"rules.disable=file:{path}", "--set", "rules.enable=re:metadata:a b"]
    assert sorted(weir(RULES, datagrams(1), *flags).sids) == [2, 4]
    assert "rules.drop" in weir(RULES, [], "--set", "rules.drop=re:(", status=1).output
