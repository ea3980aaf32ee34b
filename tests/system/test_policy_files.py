"""The policy section: its mistakes, its size and its picture."""

import pytest

from graphs import graph, through, verdicts
from traffic import ethernet, udp


def node(node_id, match="out", body="filter: tcp"):
    return f"{{id: {node_id}, {body}, match: {match}, mismatch: out}}"


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (graph(node(1, 2), node(2, 7)), ":5: it leads to node 7, which is not defined"),
        (graph(node(2)), ":2: it leads to node 1, which is not defined"),
        (graph(node(1, 2), node(2, 3), node(3, 2)), ":6: node 3 leads back to node 2, which makes a cycle"),
        (graph(node(1), node(2)), ":5: node 2 is unreachable"),
        (graph(node(1), node(2), initial="{id: 1}, {id: 2}"), ":5: node 2 is unreachable"),
        (graph(node(1), node(1)), ":5: node 1 is already defined at"),
        (graph(node(65536)), ":4: "),
        (graph("{id: 1, filter: tcp, match: out}"), ":4: `mismatch` must be given"),
        (graph("plain"), ":4: expected {key: value"),
        (graph(node(1, body="filtre: tcp")), ":4: unknown key `filtre`"),
        (graph(node(1, body="filter: tcp, filter: udp")), ":4: `filter` is given twice"),
        (graph(node(1, body="rules: a, vars: {A: any, A: any}")), ":4: `A` is given twice"),
        (graph(node(1, body="fields: {http.uri: 9, http.uri: 8}")), "is given twice"),
        (graph(node(1, body="filter: tcp, rules: a")), ":4: a node needs exactly one of: filter rules fields rate"),
        (graph(node(1, body="filter: tcp prot 80")), ":4: filter `tcp prot 80`"),
        (graph(node(1, body="filter: vlan 10")), "write a list, as in {vlans: [10]}"),
        (graph(node(1, body="filter: {sources: [10.0.0.300]}")), ":4: `10.0.0.300` is not an address"),
        (graph(node(1, body="filter: {sources: []}")), ":4: a list is empty"),
        (graph(node(1, body="filter: {ports: {file: ports.txt}}")), "ports.txt:2: `http` is not a port"),
        (graph(node(1, body="rules: missing.rules")), ":4: node 1: "),
        (graph(node(1, body="rules: default")), "`default` stands for the rules of -S"),
        (graph(node(1, body="fields: {http.url: 9}")), ":4: `http.url` is no field"),
        (graph(node(1, body="fields: {file.data: 9}")), ":4: `file.data` is no field"),
        (graph(node(1, body="rate: {per: source}")), ":4: `rate` needs a `limit`"),
        ("policy:\n  nodes: []\n", ":2: `policy` needs an `initial` list"),
    ],
)
def test_a_mistake_is_named_with_its_line(weir, policy, message):
    weir.file("ports.txt", "80\nhttp\n")
    assert message in weir.command("-T", "-c", weir.file("policy.yaml", policy), status=1).output


def test_a_table_twice_is_refused(weir):
    config = weir.file("policy.yaml", graph(node(1)) + "  nodes: []\n")
    assert "policy.yaml:5: `nodes` is given twice" in weir.command("-T", "-c", config, status=2).output


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_parts_of_a_policy_are_included(weir, encoding):
    weir.file("site/policy.yaml", "initial: [{id: 1}]\nnodes: !include nodes.yaml")
    weir.file("site/ports.txt", "9")
    weir.file("site/nodes.yaml", f"- {node(1, 'drop', 'filter: {ports: {file: ports.txt}}')}")
    config = weir.file("weir.yaml", "policy: !include site/policy.yaml".encode(encoding))
    frames = [ethernet(udp(b"x", dport=port)) for port in (9, 10)]
    assert through(weir, config, frames).forwarded == frames[1:]
    weir.file("site/nodes.yaml", f"\n- {node(1, 7)}")
    assert "site/nodes.yaml:2: it leads to node 7" in weir.command("-T", "-c", config, status=1).output


def test_the_runs_own_rules_must_have_a_node(weir):
    rules = str(weir.file("own.rules", 'alert udp any any -> any any (content:"x"; sid:7;)'))
    unused = weir.command("-T", "-S", rules, "-c", weir.file("policy.yaml", graph(node(1))), status=1)
    assert "give one `rules: default`" in unused.output
    run = through(weir, graph(node(1, body="rules: default")), [ethernet(udp(b"x"))], "-S", rules)
    assert verdicts(run) == [(1, 7, "allowed")]


def test_a_file_from_windows_with_settings_beside_the_tables(weir):
    policy = "\ufeff" + (graph(node(1, 2, "Filter: udp"), node(2, "DROP")) + "  passes: 1\n").replace("\n", "\r\n")
    assert through(weir, policy, [ethernet(udp(b"x"))]).counters["policy.pass_limit"] == 1


def test_the_largest_graph(weir):
    nodes = [node(n, n + 1 if n < 65535 else "drop", "filter: {protocol: udp}") for n in range(1, 65536)]
    run = through(weir, graph(*nodes), [ethernet(udp(b"x"))], "--set", "policy.passes=65535")
    assert (run.counters["policy.passes"], run.counters["drop.policy"]) == (65535, 1)


def test_the_graph_is_drawn(weir):
    policy = graph(node(1, "drop", 'filter: "tcp port 80"'))
    assert weir.command("--policy-graph", "-c", weir.file("policy.yaml", policy)).output.splitlines() == [
        "digraph policy {",
        '\tin -> 1 [label="1: any"];',
        '\t1 [shape=box, label="1\\nfilter: \\"tcp port 80\\""];',
        "\t1 -> drop [label=match];",
        "\t1 -> out [label=mismatch, style=dashed];",
        "}",
    ]
