"""Options, configuration files, and what weir says when they are wrong."""

import pytest

from traffic import CLIENT, ethernet, pcap, udp

RULE = 'alert udp $HOME_NET any -> any any (msg:"m"; content:"attack"; sid:1;)\n'
FRAMES = [ethernet(udp(b"attack", dport=9))]
ELSEWHERE = "203.0.113.0/24"


def setting(weir, key, *flags):
    lines = weir.command("--list-settings", *flags).output.splitlines()
    return next(line.removeprefix(f"{key} = ") for line in lines if line.startswith(f"{key} = "))


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("-V", "weir 0."),
        ("--help", "weir -i PORT -i PORT"),
        ("--list-keywords", "flowbits"),
        ("--list-settings", "stream.window = 4kb"),
        ("--list-counters", "drop.rule (packets)"),
    ],
)
def test_information(weir, flag, expected):
    assert expected in weir.command(flag).output


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("", "give either a capture with -r or ports with -i"),
        ("-r a -i b -S c", "give either a capture"),
        ("-r a", "no rules"),
        ("-r a -r b", "-r is given twice"),
        ("-r", "-r needs a value"),
        ("--frobnicate", "unknown option --frobnicate"),
        ("-i a -i a -S c", "port a is given twice"),
        ("-i a -i b -i c -S c", "one -i for a passive sensor, or two"),
        ("-i a -Q -S c", "give a second -i"),
        ("-r a -w b -S c", "needs -r and -Q"),
        ("-k some", "-k: checksums: 'some' is not one of all|none"),
        ("--workers 0", "'0' is not a whole number from 1 to 64"),
        ("--workers -1", "not a whole number"),
        ("--workers 2k", "not a whole number"),
        ("--dialect snort4", "expected suricata, snort2 or snort3"),
        ("--set stream.windw=1", "unknown setting 'stream.windw'"),
        ("--set stream.window", "expected KEY=VALUE"),
        ("--set memory=99999999999999gb", "is not a size"),
        ("--set output.fast=perhaps", "neither yes nor no"),
        ("-T --set overflow.first=90 --set overflow.second=60", "must not be above"),
        ("-c missing.yaml", "cannot read missing.yaml"),
        ("-F missing.bpf", "cannot read missing.bpf"),
    ],
)
def test_a_wrong_command_line_is_explained(weir, words, reason):
    assert reason in weir.command(*words.split(), status=2).output


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["-S", "missing.rules"], "missing.rules"),
        (["-l", "no/such/folder"], "cannot make the log folder no/such/folder"),
        (["--pidfile", "no/such/file"], "cannot write no/such/file"),
        (["-Q", "-w", "no/such/file"], "cannot write no/such/file"),
        (["-Q", "-w", "../capture.pcap"], "would overwrite a capture"),
        (["-Q", "-w", "/dev/full"], "cannot write all of /dev/full"),
        (["--set", "workers.cpus=x"], "is not a list of CPUs"),
        (["--set", "classification-file=missing.config"], "missing.config"),
        (["host", "and"], "BPF filter 'host and'"),
        (["--", "--lcores", "0"], "EAL needs 2 lcores"),
    ],
)
def test_a_run_that_cannot_work_fails(weir, flags, reason):
    assert reason in weir(RULE, FRAMES, *flags, strict=False, status=1).output


def test_a_refused_rule_is_fatal_only_on_request(weir):
    rules = RULE + "alert udp any any -> any any (frobnicate; sid:2;)\n"
    run = weir(rules, FRAMES, strict=False)
    assert run.sids == [1]
    assert "test.rules:2: sid 2" in run.output and "1 loaded, 1 refused" in run.output
    weir(rules, FRAMES, strict=True, status=1)
    weir.command("-T", "-S", weir.file("bad.rules", rules), status=1)
    assert "1 loaded, 0 refused" in weir.command("-T", "-R", weir.file("good.rules", RULE)).output


def test_later_flags_win_and_all_win_over_files(weir):
    config = weir.file("weir.yaml", "checksums: none\nstream:\n  window: 8 KiB\n")
    assert setting(weir, "stream.window", "-c", config) == "8kb"
    assert setting(weir, "stream.window", "--set", "Stream.Window=16kb", "-c", config) == "16kb"
    assert setting(weir, "checksums", "-k", "all", "-c", config) == "all"
    assert setting(weir, "checksums", "-k", "all", "-k", "none") == "none"


@pytest.mark.parametrize(
    ("value", "sids"), [(f'"{ELSEWHERE}"', []), (f"[{ELSEWHERE}, {CLIENT}]", [1]), (f'"!{ELSEWHERE}"', [1])]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_variables_from_a_file_as_editors_save_it(weir, encoding, value, sids):
    text = f"%YAML 1.1\r\n---\r\n\r\nvars:\r\n  address-groups:\r\n    HOME_NET: {value}  # ours"
    assert weir(RULE, FRAMES, "-c", weir.file("weir.yaml", text.encode(encoding))).sids == sids


@pytest.mark.parametrize("key", ["vars.HOME_NET", "vars.address-groups.HOME_NET"])
def test_variables_from_the_command_line(weir, key):
    config = weir.file("weir.yaml", f"vars: {{address-groups: {{HOME_NET: {CLIENT}}}}}")
    assert weir(RULE, FRAMES, "--set", f"{key}={ELSEWHERE}", "-c", config).sids == []


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("stream:\n  window: 1kb\n  widow: 2\n", "weir.yaml:3: unknown setting 'stream.widow'"),
        ("\nstream: {window: 1}", "weir.yaml:2: stream.window: '1' is not a size"),
        ("stream:\n\twindow: 1kb\n", "weir.yaml:2: YAML is indented with spaces"),
        ("a: b\n c: d\n", "weir.yaml:2: "),
        ("vars:\n  EXTERNAL_NET: !$HOME_NET\n", "weir.yaml:2: put a value that starts with ! or * in quotes"),
        ("just words", "expected settings"),
        ("include: weir.yaml", "too many includes"),
        ("vars:\n  include: gone.yaml", "weir.yaml:2: cannot read"),
        ("vars: !include weir.yaml", "too many includes"),
        ("vars: {A: 1}\nstream: {window: 1kb}\nvars: {B: 2}", "weir.yaml:3: `vars` is given twice, first on line 1"),
        ("outputs: []\nvars:\n  address-groups:\n    A: 1\n    A: 2", "weir.yaml:5: `A` is given twice"),
        ("rule-files: [a]\nRule_Files: [b]", "weir.yaml:2: `Rule_Files` is given twice"),
        ("stream.window: 1kb\nstream: {window: 2kb}", "weir.yaml:2: `stream.window` is given twice"),
        ("outputs: [a]\nvars: {adress-groups: {A: 1}}", "weir.yaml:2: unknown setting 'vars.adress-groups.A'"),
        ("vars: {A: ! [10.0.0.1]}", "weir.yaml:1: put a value that starts with ! or * in quotes"),
        ("outputs: [a]\nvars:\n  address-groups:\n    A:any", "weir.yaml:4: unknown setting"),
        ("vars:\n\u00a0\u00a0A: any", "weir.yaml:2: the line has a no-break space"),
        ("```yaml\nvars: {}\n```", "weir.yaml:1: a ` is not YAML"),
        ("[" * 100_000, "nested too deeply"),
        ("#" * 34_000_000, "larger than 32 MiB"),
    ],
    ids=range(20),
)
def test_a_wrong_file_is_explained(weir, text, reason):
    assert reason in weir.command("-T", "-c", weir.file("weir.yaml", text), status=2).output


@pytest.mark.parametrize("other", ["", "outputs: [fast]\n"], ids=["weir", "suricata"])
@pytest.mark.parametrize(
    ("text", "included"),
    [
        ("vars:\n  address-groups:\n    include: site/a.yaml", "HOME_NET: {}"),
        ("vars:\n  address-groups: !include site/a.yaml", "%YAML 1.1\n---\nHOME_NET: {}"),
        ("vars:\n  address-groups:\n    HOME_NET: !include site/a.yaml", "- {}"),
        ("vars: !include site/a.yaml", "address-groups:\n  include: b.yaml"),
        ("vars:\n  HOME_NET: any\n  include: [site/empty.yaml, site/b.yaml]", ""),
        ("include: site/a.yaml\ninclude: site/empty.yaml", "vars: !include b.yaml"),
    ],
)
def test_an_include_is_read_at_any_level(weir, text, included, other):
    weir.file("site/empty.yaml", "# nothing yet\n")
    for home, sids in [(CLIENT, [1]), (ELSEWHERE, [])]:
        weir.file("site/a.yaml", included.format(home))
        weir.file("site/b.yaml", f"HOME_NET: {home}")
        assert weir(RULE, FRAMES, "-c", weir.file("weir.yaml", other + text)).sids == sids


def test_a_whole_suricata_yaml(weir):
    weir.file("rules/a.rules", RULE.replace("sid:1", "classtype:ours; sid:1"))
    weir.file("vars.yaml", f"vars: {{address-groups: {{HOME_NET: {CLIENT}}}}}")
    classes = weir.file("classification.config", "config classification: ours,Our own class,2\n")
    config = f"""%YAML 1.1
---
include: vars.yaml
outputs:
  - fast: {{enabled: yes}}
  - eve-log: {{enabled: yes, types: [alert, {{http: {{extended: yes}}}}]}}
af-packet: [{{interface: eth0}}]
stream: {{memcap: 64mb, inline: auto}}
default-rule-path: {weir.folder}/rules
rule-files:
  - "*.rules"
classification-file: {classes}
"""
    flags = ["-c", weir.file("suricata.yaml", config), "-r", weir.file("a.pcap", pcap(FRAMES))]
    run = weir.command(*flags)
    assert [(e["alert"]["category"], e["alert"]["severity"]) for e in run.alerts] == [("Our own class", 2)]
    assert "keys have no effect; -T lists them" in run.output
    assert weir.command(*flags, "-S", weir.file("b.rules", RULE.replace("sid:1", "sid:2"))).sids == [2]


def test_a_bpf_filter_selects_what_is_inspected(weir):
    rule = 'drop udp any any -> any any (content:"attack"; sid:1;)'
    frames = [ethernet(udp(b"attack", dport=port)) for port in (7, 8, 9)]
    in_file = weir.file("filter.bpf", "\ufeff# not this one\r\nnot port 8\r\n")
    for flags in (["not", "port", "8"], ["-F", in_file]):
        run = weir(rule, frames, *flags, inline=True)
        assert [event["dest_port"] for event in run.alerts] == [7, 9]
        assert run.forwarded == [frames[1]]
