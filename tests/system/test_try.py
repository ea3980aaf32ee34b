"""A candidate rule set changes nothing, and its report is the difference between two runs."""

import gzip
import json
from collections import Counter
from random import Random

import pytest

from traffic import Conversation, ethernet, udp

WORDS = ["alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel"]
LOGS = [[], ["--set", "output.eve-types=flow http files anomaly alert.payload=yes"]]
EVERY_DROP = ["--set", "output.drop-rate=1000000"]


def random_rule(random, sid):
    word, other = random.sample(WORDS, 2)
    bit, host = f"b{random.randrange(3)}", f"10.0.0.{random.randrange(1, 5)}"
    action = random.choice(["drop"] * 3 + ["alert"] * 4 + ["pass"])
    test = random.choice(
        [
            f'tcp any any -> any any (content:"{word}-{other}";',
            f'udp any any -> any any (content:"{word}";',
            f'http any any -> any any (http.uri; content:"{word}";',
            f'http {host} any -> any any (http.user_agent; content:"{word}";',
            f'http any any -> any any (file.data; content:"{word}"; content:"{other}"; distance:0;',
            f'http any any -> any any (http.request_body; content:"{word}";',
            f'http any any -> any any (http.stat_code; content:"200"; flowbits:isset,{bit};',
            f"tcp {host} any -> any 8080 (",
        ]
    )
    state = random.choice(
        [
            *[""] * 5,
            f"flowbits:set,{bit};",
            f"flowbits:set,{bit};",
            f"flowbits:isset,{bit};",
            f"flowbits:isnotset,{bit};",
            "xbits:set,x,track ip_src;",
            "xbits:isset,x,track ip_src;",
            "threshold:type threshold,track by_src,count 2,seconds 600;",
        ]
    )
    return f"{action} {test} {state} sid:{sid};)\n"


def random_traffic(random):
    def text(count):
        return random.choice("-. ").join(random.choices(WORDS + ["other"] * 8, k=count)).encode()

    frames = []
    for number in range(40):
        ends = {"client": f"10.0.0.{random.randrange(1, 5)}", "client_port": 40000 + number}
        if not random.randrange(6):
            frames += [ethernet(udp(text(2), src=ends["client"], sport=ends["client_port"], dport=9)) for _ in range(2)]
            continue
        talk = Conversation(server_port=random.choice([80, 80, 8080]), **ends).open()
        for _ in range(random.randrange(1, 4)):
            form, page, coding = text(random.randrange(3)), text(4), b""
            if random.randrange(2):
                page, coding = gzip.compress(page), b"Content-Encoding: gzip\r\n"
            head = b"POST /%s HTTP/1.1\r\nHost: a\r\nUser-Agent: %s\r\n" % (text(1), text(1))
            talk.send(head + b"Content-Length: %d\r\n\r\n" % len(form) + form, size=random.choice([9, 1400]))
            head = b"HTTP/1.1 200 OK\r\n%sContent-Length: %d\r\n\r\n" % (coding, len(page))
            talk.reply(head + page, size=random.choice([9, 1400]))
        frames += talk.close().frames
    return frames


def blockers(run):
    """The first rule to drop a packet of each flow, by its client's port."""
    found = {}
    for event in run.events:
        if event["event_type"] == "drop" and event["drop"]["reason"] == "rule":
            found.setdefault(max(event["src_port"], event["dest_port"]), event["alert"]["signature_id"])
    return found


def logged(run):
    return [event | {"flow_id": 0} for event in run.events]


def report_of(run):
    return json.loads(next(line for line in run.output.splitlines() if line.startswith("{")))


def by_sid(flows):
    return {cause["signature_id"]: cause["flows"] for cause in flows["causes"]}


@pytest.mark.parametrize("seed", [*range(10), 120, 145])
def test_a_candidate_changes_nothing_and_reports_the_difference(weir, seed):
    random = Random(seed)
    old = [random_rule(random, sid) for sid in range(1, 11)]
    new = [random_rule(random, sid) if random.random() < 0.2 else rule for sid, rule in enumerate(old, 1)]
    new = "".join(random.sample(new, 8) + [random_rule(random, sid) for sid in (11, 12)])
    frames, flags = random_traffic(random), EVERY_DROP + LOGS[seed % 2]
    before, after = (weir(rules, frames, *flags, inline=True) for rules in ("".join(old), new))
    tried = weir("".join(old), frames, *flags, "--json", "--try", weir.file("new.rules", new), inline=True)
    assert tried.forwarded == before.forwarded
    assert logged(tried) == logged(before)
    report, was, now = report_of(tried), blockers(before), blockers(after)
    assert by_sid(report["newly_blocked"]) == Counter(now[flow] for flow in now.keys() - was.keys())
    assert by_sid(report["newly_passed"]) == Counter(was[flow] for flow in was.keys() - now.keys())


def visit(path, port=40000):
    return Conversation(client_port=port).open().send(b"GET %s HTTP/1.1\r\nHost: shop.example\r\n\r\n" % path).frames


def on_uri(action, word, sid):
    return f'{action} http any any -> any any (msg:"{word} rule"; http.uri; content:"{word}"; sid:{sid};)\n'


def test_the_report_for_a_person_and_for_a_script(weir):
    old = on_uri("drop", "old", 1) + on_uri("alert", "cart", 2)
    new = weir.file("new.rules", on_uri("drop", "cart", 2) + on_uri("drop", "never", 3))
    frames = visit(b"/old") + visit(b"/cart\x1b[2J", 40001) + visit(b"/cart", 40002)
    text = weir(old, frames, "--try", new, "--max-new-blocks", "2", inline=True).output
    for line in (
        "added: 1\n  sid 3 (drop) never rule",
        "removed: 1\n  sid 1 (drop) old rule",
        "changed: 1\n  sid 2 (alert, now drop) cart rule",
        "newly be blocked: 2\n  2 by sid 2 (drop) cart rule\n    clients: 192.168.1.10\n",
        ":40001 -> 203.0.113.80:80  shop.example/cart|1b|[2J\n",
        "now blocked: 1\n  1 by sid 1",
        "on 100.0% of",
    ):
        assert line in text
    assert "more than 1" in weir(old, frames, "--try", new, "--max-new-blocks", "1", inline=True, status=1).output


def test_a_limit_that_only_the_candidate_would_block_for(weir):
    frames = Conversation().open().send(b"GET / HTTP/1.1\r\nA: " + b"a" * 70000 + b"\r\n\r\n").frames
    new = weir.file("new.rules", on_uri("drop", "x", 1))
    run = weir(on_uri("alert", "x", 1), frames, "--json", "--try", new, inline=True)
    assert run.forwarded == frames
    assert [(cause["limit"], cause["flows"]) for cause in report_of(run)["newly_blocked"]["causes"]] == [
        ("http.head-size", 1)
    ]


def test_a_body_that_only_the_candidate_reads_meets_no_limit(weir):
    answer = b"HTTP/1.1 200 OK\r\nContent-Encoding: compress\r\nContent-Length: 1\r\n\r\na"
    frames = Conversation().open().send(b"GET / HTTP/1.1\r\n\r\n").reply(answer).frames
    new = weir.file("new.rules", 'drop http any any -> any any (file.data; content:"x"; sid:2;)')
    assert weir(on_uri("drop", "x", 1), frames, "--try", new, inline=True).forwarded == frames


def test_a_candidate_rewrites_no_packet_and_fills_no_set(weir):
    new = (
        'alert tcp any any -> any any (content:"cart"; replace:"CART"; sid:2;)\n'
        "alert http any any -> any any (http.uri; dataset:set,seen,type string; sid:3;)\n"
    )
    old = "drop http any any -> any any (http.uri; dataset:isset,seen,type string; sid:1;)"
    frames = visit(b"/cart") + visit(b"/cart", 40001)
    assert weir(old, frames, "--try", weir.file("new.rules", new + old), inline=True).forwarded == frames


def test_the_trial_gives_way_when_memory_is_short_and_says_so(weir):
    head = b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n"
    talks = [Conversation(client_port=port).open().send(b"GET / HTTP/1.1\r\n\r\n") for port in range(2000, 2800)]
    frames = [frame for talk in talks for frame in talk.reply(head + b"text " * 1200).frames]
    old, flags = 'alert http any any -> any any (file.data; content:"attack"; sid:1;)\n', ["--set", "memory=4mb"]
    new = weir.file("new.rules", old + on_uri("drop", "x", 2))
    tried = weir(old, frames, *flags, "--json", "--try", new, inline=True)
    seen = report_of(tried)["seen"]
    assert 0 < seen["packets_tried"] < seen["packets"]
    assert tried.forwarded == frames
