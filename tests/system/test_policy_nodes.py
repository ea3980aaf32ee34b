"""What each kind of node matches, and that nothing gets round one."""

from socket import IPPROTO_DSTOPTS, IPPROTO_HOPOPTS

import pytest

from graphs import graph, has_passed, through, verdicts
from traffic import Conversation, Record, ethernet, fragments, tcp, udp
from traffic.packets import CLIENT6, SERVER6
from traffic.tunnels import gre

EVIL = 'alert tcp any any -> any any (content:"evil"; sid:1;)\n'
DISGUISES = {
    "plain": lambda port: [ethernet(tcp(bytes(64), dport=port))],
    "vlans": lambda port: [ethernet(tcp(bytes(64), dport=port), vlans=[5, 6])],
    "fragments": lambda port: [ethernet(piece) for piece in fragments(tcp(bytes(64), dport=port), 8)],
    "fragments6": lambda port: [ethernet(piece) for piece in fragments(tcp(bytes(64), CLIENT6, SERVER6, 9, port), 24)],
    "chain": lambda port: [
        ethernet(tcp(bytes(64), CLIENT6, SERVER6, 9, port, extensions=[IPPROTO_HOPOPTS, IPPROTO_DSTOPTS]))
    ],
    "tunnel": lambda port: [ethernet(gre(tcp(bytes(64), dport=port)))],
}


def rules_node(weir, node_id, rules, match="drop", mismatch="out"):
    name = weir.file(f"{node_id}.rules", rules).name
    return f"{{id: {node_id}, rules: {name}, match: {match}, mismatch: {mismatch}}}"


def says(*pieces, **ends):
    talk = Conversation(**ends).open()
    for piece in pieces:
        talk.send(piece)
    return talk.close().frames


@pytest.mark.parametrize("test", ['"tcp port 80"', "{protocol: tcp, ports: [80]}"])
@pytest.mark.parametrize("disguise", DISGUISES)
def test_nothing_slips_past_a_filter(weir, test, disguise):
    web, other = DISGUISES[disguise](80), DISGUISES[disguise](81)
    assert (
        through(weir, graph(f"{{id: 1, filter: {test}, match: drop, mismatch: out}}"), web + other).forwarded == other
    )


def test_fragments_share_their_datagrams_verdict_under_an_allow_list(weir):
    web, other = DISGUISES["fragments"](80), DISGUISES["fragments"](81)
    policy = graph('{id: 1, filter: "tcp port 80", match: out, mismatch: drop}')
    assert through(weir, policy, web + other).forwarded == web


def test_a_list_file_may_come_from_windows(weir):
    weir.file("list.txt", "\ufeff192.0.2.0/25 ; a remark\r\n\r\n# more\r\n\t!192.0.2.9\r\n")
    frames = [ethernet(udp(b"x", f"192.0.2.{host}")) for host in (1, 9, 200)]
    policy = graph("{id: 1, filter: {sources: {file: list.txt}}, match: drop, mismatch: out}")
    assert through(weir, policy, frames).forwarded == frames[1:]


@pytest.mark.parametrize(
    ("rule", "passes", "alerts"),
    [
        (EVIL, False, [(1, 1, "blocked")]),
        (EVIL.replace("sid", "noalert; sid"), True, []),
        (EVIL + EVIL.replace("alert", "pass").replace("sid:1", "sid:2"), True, []),
    ],
)
def test_only_an_alert_is_a_match(weir, rule, passes, alerts):
    run = through(weir, graph(rules_node(weir, 1, rule)), says(b"ev", b"il!"))
    assert (has_passed(run, b"il!"), verdicts(run)) == (passes, alerts)


def test_a_drop_rule_always_drops(weir):
    run = through(weir, graph(rules_node(weir, 1, EVIL.replace("alert", "drop"), "out")), says(b"evil"))
    assert not has_passed(run, b"evil") and run.counters["drop.rule"] == 1


def test_a_passive_run_says_what_it_would_block(weir):
    (event,) = through(weir, graph(rules_node(weir, 1, EVIL)), says(b"evil"), inline=False).alerts
    assert event["alert"]["would_block"]


def test_a_pass_holds_for_its_own_node_only(weir):
    passer = 'pass tcp any any -> any any (content:"friend"; sid:2;)\n'
    policy = graph(rules_node(weir, 1, passer + EVIL, "drop", 2), rules_node(weir, 2, EVIL, "out"))
    assert verdicts(through(weir, policy, says(b"friend", b"evil"))) == [(2, 1, "allowed")]


def test_flowbits_and_thresholds_belong_to_their_node(weir):
    setter = 'alert tcp any any -> any any (content:"first"; flowbits:set,seen; noalert; sid:2;)\n'
    reader = EVIL.replace("sid:1", "flowbits:isset,seen; sid:3")
    limited = EVIL.replace("sid", "threshold:type limit, track by_src, count 1, seconds 60; sid")
    policy = graph(rules_node(weir, 1, setter + reader + limited, 2, 2), rules_node(weir, 2, reader + limited, "out"))
    run = through(weir, policy, says(b"first", b"evil"))
    assert verdicts(run) == [(1, 1, "allowed"), (1, 3, "allowed"), (2, 1, "allowed")]


def test_bytes_are_scanned_once_however_many_nodes_follow(weir):
    nodes = [rules_node(weir, n, EVIL, n + 1, n + 1) for n in (1, 2, 3)] + [rules_node(weir, 4, EVIL, "out")]
    run = through(weir, graph(*nodes), says(b"an evil word"))
    assert len(run.alerts) == 4 and run.counters["detect.raw_bytes"] == len(b"an evil word")


def test_no_segment_is_routed_round_a_stream_node(weir):
    policy = graph('{id: 1, filter: "ip[8] = 64", match: 2, mismatch: out}', rules_node(weir, 2, EVIL))
    run = through(weir, policy, Conversation().open().send(b"ev").send(b"il!", ttl=63).frames)
    assert not has_passed(run, b"il!") and run.counters["policy.detours"] == 1


def test_bytes_that_an_earlier_node_dropped_were_never_seen(weir):
    policy = graph('{id: 1, filter: "ip[8] = 63", match: drop, mismatch: 2}', rules_node(weir, 2, EVIL))
    talk = Conversation().open().send(b"ev")
    run = through(weir, policy, talk.add(talk.segment(b"en", ttl=63, advance=False)).send(b"il").frames)
    assert verdicts(run) == [(2, 1, "blocked")]


def test_a_resend_cannot_outlive_its_match(weir):
    """Node 1 takes the bytes, node 2 drops them, and the same bytes come again for node 3."""
    dropper = '{id: 2, filter: "ip[8] = 63", match: drop, mismatch: out}'
    first = rules_node(weir, 1, EVIL.replace("evil", "other"), "out", 2)
    policy = graph(first, dropper, rules_node(weir, 3, EVIL), initial='{filter: "ip[8] = 64", id: 3}, {id: 1}')
    talk = Conversation().open()
    run = through(weir, policy, talk.add(talk.segment(b"evil", ttl=63, advance=False)).send(b"evil").frames)
    assert not has_passed(run, b"evil") and verdicts(run) == [(3, 1, "blocked")]


def test_a_match_is_logged_as_blocked_when_a_later_node_drops(weir):
    policy = graph(rules_node(weir, 1, EVIL, 2), '{id: 2, filter: "port 80", match: drop, mismatch: out}')
    run = through(weir, policy, says(b"evil") + says(b"evil", server_port=81))
    assert verdicts(run) == [(1, 1, "allowed"), (1, 1, "blocked")]


def test_a_negation_does_not_wait_when_a_match_would_drop(weir):
    rule = EVIL.replace("sid", 'content:!"sorry"; sid')
    assert not has_passed(through(weir, graph(rules_node(weir, 1, rule)), says(b"evil")), b"evil")


def test_a_match_at_the_end_of_a_flow_names_its_node(weir):
    rule = EVIL.replace("sid", 'content:!"sorry"; sid')
    policy = graph(
        rules_node(weir, 1, rule, "out"), rules_node(weir, 2, rule), initial='{filter: "tcp", id: 1}, {id: 2}'
    )
    assert verdicts(through(weir, policy, Conversation().open().send(b"evil").frames)) == [(1, 1, "allowed")]


def test_one_nodes_alerts_do_not_crowd_out_anothers(weir):
    chatty = 'alert http any any -> any any (http.method; content:"GET"; priority:1; sid:1;)'
    policy = graph(rules_node(weir, 1, chatty, 2, 2), "{id: 2, fields: {http.uri: 8}, match: drop, mismatch: out}")
    requests = b"GET / HTTP/1.1\r\n\r\n" * 300 + b"GET /far-too-long HTTP/1.1\r\n\r\n"
    assert not has_passed(through(weir, policy, Conversation().open().send(requests, 9000).frames), b"too-long")


FIELDS = {
    "http.method": (80, b"", lambda text: text.upper() + b" / HTTP/1.1\r\n\r\n"),
    "http.uri": (80, b"", lambda text: b"GET /%s/../ HTTP/1.1\r\n\r\n" % text[5:]),
    "http.request_header": (80, b"", lambda text: b"GET / HTTP/1.1\r\nHost: a\r\nX: %s\r\n\r\n" % text[3:]),
    "ftp.command_data": (21, b"220 ftp\r\n", lambda text: b"USER %s\r\n" % text),
    "smtp.command_data": (25, b"220 a ESMTP\r\n", lambda text: b"HELO %s\r\n" % text),
}


@pytest.mark.parametrize("size", [1, 1460])
@pytest.mark.parametrize("field", FIELDS)
def test_a_field_may_be_as_long_as_its_limit(weir, field, size):
    port, greeting, message = FIELDS[field]
    frames = []
    for length in (20, 21):
        talk = Conversation(client_port=length, server_port=port).open()
        frames += (talk.reply(greeting) if greeting else talk).send(message(b"a" * length), size).frames
    run = through(weir, graph(f"{{id: 1, fields: {{{field}: 20}}, match: drop, mismatch: out}}"), frames)
    assert [(event["src_port"], event["alert"]["signature"]) for event in run.alerts] == [
        (21, f"{field} is longer than 20 bytes")
    ]
    assert run.counters["drop.policy"] == 1


def test_a_fields_node_reads_no_body_though_other_nodes_would(weir):
    reader = rules_node(weir, 2, 'alert http any any -> any any (http.request_body; content:"evil"; sid:1;)')
    fields = "{id: 1, fields: {http.uri: 8}, match: drop, mismatch: out}"
    post = b"POST / HTTP/1.1\r\nContent-Length: 8000\r\n\r\n" + b"evil" * 2000
    policy = graph(fields, reader, initial='{filter: "port 80", id: 1}, {id: 2}')
    run = through(weir, policy, says(post, b"GET /far-too-long HTTP/1.1\r\n\r\n"))
    assert verdicts(run) == [(1, 1, "blocked")]
    assert run.counters["detect.raw_bytes"] == run.counters["detect.body_bytes"] == 0


def test_a_spike_is_one_event_and_sheds_new_and_heavy_flows(weir):
    """A frame takes a millisecond, so each round of 1000 is a second."""
    heavy, light = ethernet(udp(b"heavy", sport=1)), ethernet(udp(b"light", sport=2))
    second = [light, heavy] + ([heavy] * 99 + [light]) * 9 + [heavy] * 97
    spike = [frame for n in range(3) for frame in [*second[:500], ethernet(udp(b"new", sport=10 + n)), *second[500:]]]
    frames = [*spike, Record(light, pause=5), ethernet(udp(b"later", sport=20)), *second]
    run = through(weir, graph("{id: 1, rate: {per: service, limit: 200}, match: drop, mismatch: out}"), frames)
    assert [event["rate"]["allowance"] for event in run.alerts] == [200, 200]
    assert run.forwarded.count(light) == frames.count(light) + 1
    assert 4 * 180 < run.forwarded.count(heavy) <= 4 * 200
    assert has_passed(run, b"later") and not has_passed(run, b"new")


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_source_has_one_limit_over_all_workers(weir, workers):
    frames = [ethernet(udp(bytes(58), "192.0.2.1", f"10.0.0.{host}")) for host in range(100)]
    bystander = ethernet(udp(b"bystander", "192.0.2.2"))
    policy = graph("{id: 1, rate: {count: bytes, per: source, limit: 3000}, match: drop, mismatch: out}")
    run = through(weir, policy, [*frames, bystander], "--workers", workers)
    assert len(run.alerts) == 1 and bystander in run.forwarded
    assert 30 <= len(run.forwarded) <= 32


@pytest.mark.parametrize(("uninspected", "forwarded"), [("pass", 1), ("drop", 0)])
def test_running_out_of_passes_follows_the_setting(weir, uninspected, forwarded):
    nodes = [f"{{id: {n}, filter: udp, match: {n + 1 if n < 4 else 'drop'}, mismatch: out}}" for n in range(1, 5)]
    flags = ["--set", "policy.passes=3", "--set", f"uninspected={uninspected}"]
    run = through(weir, graph(*nodes), [ethernet(udp(b"x"))], *flags)
    assert (len(run.forwarded), run.counters["policy.pass_limit"], run.counters["drop.policy"]) == (forwarded, 1, 0)
