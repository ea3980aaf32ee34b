"""Rule and configuration files as people save them work as clean ones do, or say what is wrong."""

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
    assert run.output.count("af-packet") == run.output.count("napatech") == 1


def test_an_unknown_keyword_costs_only_its_own_rule(weir):
    rules = RULE + 'alert tcp any any -> any any (msg:"Old"; asn1:bitstring_overflow; sid:77;)\n'
    frames = visit(FORBIDDEN).frames
    run = weir(rules, frames, strict=False)
    assert run.sids == [1]
    [complaint] = [line for line in run.output.splitlines() if "test.rules:2" in line]
    assert "77" in complaint and "asn1" in complaint
    weir(rules, frames, strict=True, status=1)


def test_a_negated_variable_that_is_any_is_named_with_where_it_was_set(weir):
    config = weir.file("site.yaml", "vars:\n  address-groups:\n    DNS_SERVERS: any\n")
    rules = weir.file("dns.rules", "alert udp any any -> !$DNS_SERVERS 53 (sid:1;)\n")
    run = weir.command("-T", "-c", config, "-S", rules, status=1)
    [complaint] = [line for line in run.output.splitlines() if "dns.rules:1" in line]
    assert "DNS_SERVERS" in complaint and "site.yaml" in complaint
