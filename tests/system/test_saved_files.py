"""Rule and configuration files as people save them work as clean ones do, or say what is wrong."""

import gzip
import io
import lzma
import tarfile

import pytest

from blocking import FORBIDDEN, RULE, visit
from traffic import pcap

BOM = "\ufeff"
CONTINUED = RULE.replace("; ", "; \\\n    ")

SAVED_RULES = {
    "crlf": f"# A comment\n\n{RULE}".replace("\n", "\r\n"),
    "cr": f"# A comment\n\n{RULE}".replace("\n", "\r"),
    "byte-order-mark": BOM + RULE,
    "continued": CONTINUED,
    "continued-crlf": CONTINUED.replace("\n", "\r\n"),
    "tabs": "\t" + RULE.replace(" ", "\t"),
    "no-final-newline": RULE.rstrip(),
    "blank-lines": f"\n \t\n{RULE} \n\n",
}

SURICATA_YAML = """\
%YAML 1.1
---
vars:
  address-groups:
    HOME_NET: "[192.168.1.0/24]"
    WATCHED: "$HOME_NET"
  port-groups:
    WEB: "[80,8080]"
af-packet:
  - interface: eth0
    cluster-type: cluster_flow
napatech:
  streams: ["0-3"]
default-rule-path: {folder}
rule-files:
  - local.rules
"""


@pytest.mark.parametrize("form", SAVED_RULES)
def test_rule_files(weir, form):
    [event] = weir(SAVED_RULES[form], visit(FORBIDDEN).frames).alerts
    assert event["alert"]["signature"] == "Forbidden"


def test_a_message_need_not_be_ascii(weir):
    message = "Accès refusé 禁止"
    [event] = weir(RULE.replace("Forbidden", message), visit(FORBIDDEN).frames).alerts
    assert event["alert"]["signature"] == message


def test_a_message_in_an_old_encoding_leaves_the_log_readable(weir):
    [event] = weir(RULE.replace("Forbidden", "Accès").encode("latin-1"), visit(FORBIDDEN).frames).alerts
    assert event["alert"]["signature"].startswith("Acc")


def test_curly_quotes_are_named(weir):
    rules = weir.file("pasted.rules", RULE.replace('"/forbidden"', "\u201c/forbidden\u201d"))
    run = weir.command("-T", "-S", rules, status=1)
    assert "pasted.rules:1" in run.output and "curly" in run.output.lower()


@pytest.mark.parametrize("save", [str, lambda text: BOM + text.replace("\n", "\r\n")], ids=["clean", "bom-crlf"])
def test_a_whole_suricata_yaml(weir, save):
    weir.file("local.rules", RULE.replace("any any -> any any", "$WATCHED any -> any $WEB"))
    config = weir.file("suricata.yaml", save(SURICATA_YAML.format(folder=weir.folder)))
    run = weir.command("-c", config, "-r", weir.file("visit.pcap", pcap(visit(FORBIDDEN).frames)), "-l", ".")
    assert run.sids == [1]
    assert "suricata.yaml:13: napatech.streams.0 = 0-3" in weir.command("-T", "-c", config).output


def test_an_unknown_keyword_costs_only_its_own_rule(weir):
    rules = RULE + 'alert tcp any any -> any any (msg:"Old"; cvs:invalid-entry; sid:77;)\n'
    frames = visit(FORBIDDEN).frames
    run = weir(rules, frames, strict=False)
    assert run.sids == [1]
    [complaint] = [line for line in run.output.splitlines() if "test.rules:2" in line]
    assert "77" in complaint and "cvs" in complaint
    weir(rules, frames, strict=True, status=1)


def test_a_negated_variable_that_is_any_is_named_with_where_it_was_set(weir):
    config = weir.file("site.yaml", "vars:\n  address-groups:\n    DNS_SERVERS: any\n")
    rules = weir.file("dns.rules", "alert udp any any -> !$DNS_SERVERS 53 (sid:1;)\n")
    run = weir.command("-T", "-c", config, "-S", rules, status=1)
    [complaint] = [line for line in run.output.splitlines() if "dns.rules:1" in line]
    assert "DNS_SERVERS" in complaint and "site.yaml" in complaint


def tar_of(text):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        member = tarfile.TarInfo("a.rules")
        member.size = len(text)
        tar.addfile(member, io.BytesIO(text.encode()))
    return archive.getvalue()


OTHER_KINDS = {
    "utf-16": (RULE.encode("utf-16"), "UTF-16"),
    "utf-16-unmarked": (RULE.encode("utf-16-be"), "UTF-16"),
    "gzip": (gzip.compress(RULE.encode()), "gzip; unpack it"),
    "xz": (lzma.compress(RULE.encode()), "xz; unpack it"),
    "tar": (tar_of(RULE), "tar archive"),
    "zeros": (bytes(4096), "zero bytes"),
    "error-page": (b"<html>\n<h1>Not found (404)</h1>\n</html>\n", "no rule file: it begins with `<html>`"),
}


@pytest.mark.parametrize("kind", OTHER_KINDS)
def test_a_file_of_another_kind_stops_a_start_even_among_good_ones(weir, kind):
    content, cause = OTHER_KINDS[kind]
    bad, good = weir.file("rules/b.rules", content), weir.file("rules/a.rules", RULE)
    capture = ["-r", weir.file("a.pcap", pcap([]))]
    for flags in (
        ["-T", "-S", bad],
        [*capture, "-S", good.parent],
        [*capture, "-S", weir.file("snort.conf", f"{RULE}\ninclude rules/b.rules")],
    ):
        [line] = weir.command(*flags, status=1).output.splitlines()
        assert "b.rules" in line and cause in line


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("", [], "a.rules is empty"),
        (f"# {RULE}", [], "a.rules holds none that is not commented out"),
        (RULE.replace("content", "contnet"), [], "unknown keyword `contnet`"),
        (RULE, ["--set", "rules.disable=all"], "turned off by rules.disable"),
    ],
)
def test_no_usable_rule_is_a_failure(weir, text, flags, cause):
    last = weir.command("-T", "-S", weir.file("a.rules", text), *flags, status=1).output.splitlines()[-1]
    assert "no rule is usable" in last and cause in last


def test_no_rules_can_be_asked_for(weir):
    assert "0 loaded" in weir.command("-T", "-S", "/dev/null").output
    assert "1 loaded" in weir.command("-T", "-S", weir.file("a.rules", RULE), "-S", weir.file("b.rules", "")).output


@pytest.mark.parametrize("setting", ["rules.disable=file:", "threshold-file="])
def test_list_files(weir, setting):
    line = "1" if "file:" in setting else "suppress gen_id 1, sig_id 1"
    rules, frames = RULE + RULE.replace("sid:1", "sid:2").replace("/forb", "/other"), visit(FORBIDDEN).frames
    for text in (f"# ours\r{line}\r", f"# one\n{BOM}{line}\n", f"{line} ".replace(" ", "\u00a0")):
        assert weir(rules, frames, "--set", f"{setting}{weir.file('list', text)}").sids == []
    assert "UTF-16" in weir(rules, [], "--set", f"{setting}{weir.file('list', line.encode('utf-16'))}", status=1).output


def test_only_keywords_left_out_on_purpose_can_be_excused(weir):
    rules = weir.file("a.rules", RULE + "alert tcp any any -> any any (cvs:invalid-entry; sid:2;)\n")
    weir.command("-T", "-S", rules, status=1)
    assert "a.rules:2: sid 2" in weir.command("-T", "--skip-unsupported", "-S", rules).output
    typo = weir.file("b.rules", "alert tcp any any -> any any (ftpbonce; sid:3;)\n")
    weir.command("-T", "--skip-unsupported", "-S", rules, "-S", typo, status=1)


@pytest.mark.parametrize("flag", ["-c", "-S"])
@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("ipvar HOME_NET any\npreprocessor frag3_global: max_frags 65536\n", "Snort 2's configuration; give -S"),
        ("-- a remark\nHOME_NET = 'any'\nips = { }\n", "Snort 3's configuration; give -S"),
    ],
)
def test_snorts_configuration_gets_one_line_of_advice(weir, flag, text, advice):
    output = weir.command("-T", flag, weir.file("snort", text), status=2 if flag == "-c" else 1).output
    assert advice in output and len(output.splitlines()) == 1
