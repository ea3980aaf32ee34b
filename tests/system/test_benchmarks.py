"""The benchmark tools, at sizes too small to time: what they generate, count and conclude."""

import gzip
import json
import os
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from conftest import ROOT, need
from measure import Failure
from measure.charts import Chart, svg
from measure.rules import CANARY_RULE, CANARY_SID, CONTENT, content_bytes, find_triggers, read_rules, resized
from measure.wire import find_faults, search
from traffic import Conversation, pcap
from traffic.load import IMIX, Generator, Load, Tally
from traffic.payloads import read_text, response

TEXT = b"The quick brown fox jumps over the lazy dog. "
SMALL = Load(flows=20, generations=2)
RULES = [
    'alert http any any -> any any (http.uri; content:"/admin|2e|php"; sid:1;)',
    'alert http any any -> any any (http.user_agent; content:"a long name"; content:"crawl"; fast_pattern; sid:2;)',
    'alert http any any -> any any (http.cookie; content:"session"; sid:3;)',
]


def tool(name, *words):
    return subprocess.run([sys.executable, ROOT / "tools" / name, *words], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    "changes",
    [{"size": 64}, {"size": IMIX, "payload": "binary"}, {"loss": 0.3, "distance": 100, "segments": 120, "flows": 3}],
    ids=str,
)
def test_generated_conversations_are_valid_and_wholly_inspected(weir, changes):
    generator = Generator(replace(SMALL, **changes), TEXT)
    run = weir(CANARY_RULE, generator.capture(), inline=True)
    tally, counters = generator.tally, run.counters
    assert counters["worker.forwarded"] == tally.frames
    assert counters["decoder.bytes"] == tally.bytes
    assert counters["flow.opened"] == tally.conversations
    assert counters["detect.body_bytes"] == tally.body_bytes > 0
    assert counters["stream.resent"] == counters["stream.gap"] == 0
    assert bool(counters["stream.out_of_order"]) == ("loss" in changes)
    assert run.sids == [CANARY_SID] * tally.canaries


def test_generated_tls_is_parsed_and_then_skipped(weir):
    rule = 'alert tls any any -> any any (tls.sni; content:"www.example.com"; sid:1;)'
    run = weir(rule, Generator(replace(SMALL, payload="tls"), TEXT).capture(), inline=True)
    assert run.sids == [1] * 40
    assert run.counters["detect.encrypted_bytes"] > run.counters["decoder.bytes"] / 2


def test_attackers_leave_holes_and_add_no_goodput(weir):
    generator = Generator(replace(SMALL, attack=0.25), TEXT)
    counters = weir(CANARY_RULE, generator.capture(), inline=True).counters
    assert counters["stream.out_of_order"] == 10 * SMALL.segments
    assert counters["detect.body_bytes"] == generator.tally.body_bytes


def test_the_seed_alone_decides_the_bytes():
    first, again, other = (Generator(replace(SMALL, seed=seed), TEXT).capture() for seed in (1, 1, 2))
    assert first == again != other


def test_data_frames_have_the_size_asked_for():
    sizes = Counter(map(len, Generator(replace(SMALL, size=512), TEXT).frames()))
    assert sizes[508] == 40 * SMALL.segments
    assert (min(sizes), max(sizes)) == (60, 508)


def test_the_share_of_flows_asked_for_matches(weir, program):
    triggers = find_triggers(program, RULES)
    assert len(triggers) == 2
    capture = Generator(replace(SMALL, matching=0.25), TEXT, triggers).capture()
    assert weir("\n".join(RULES), capture).sids == [1] * 5 + [2] * 5


def test_mutants_load_and_have_distinct_patterns(weir):
    rules = resized(RULES, 500)
    assert rules[:100] == resized(RULES, 100)
    assert len({content_bytes(CONTENT.findall(rule)[-1]).lower() for rule in rules}) == 500
    weir.command("-T", "--init-errors-fatal", "-S", weir.file("many.rules", "\n".join(rules)))


def test_rule_files_are_read_as_saved(weir):
    saved = "\ufeff" + RULES[0].replace("content", "\\\r\ncontent") + f"\r\n# {RULES[1]}\r\n\r\n{RULES[2]}\r\n"
    assert read_rules(weir.file("saved.rules", saved)) == [RULES[0], RULES[2]]
    with pytest.raises(Failure, match="holds no rules"):
        read_rules(weir.file("empty.rules", "# nothing\n"))


def test_a_capture_gives_its_textual_bodies(weir):
    packed = gzip.compress(b"two")
    answers = response(b"text/html", 4) + b"one " + response(b"image/png", 3) + b"PNG"
    answers += response(b"application/json\r\nContent-Encoding: gzip", len(packed)) + packed
    assert read_text(weir.file("web.pcap", pcap(Conversation().open().reply(answers, 7).frames))) == b"one two"


def test_the_rates_are_printed_for_a_person(weir, program):
    words = ["3", "5", "0", "-Q", "-r", weir.file("a.pcap", Generator(SMALL, TEXT).capture()), "-S", "/dev/null"]
    done = subprocess.run([program.with_name("weir-bench"), *words], cwd=weir.folder, check=True, capture_output=True)
    rows = [line.split() for line in done.stdout.decode().splitlines()[-2:]]
    assert [(row[0], row[-3], row[-1]) for row in rows] == [("plain", "Gbit/s", "Mpps"), ("weir", "Gbit/s", "Mpps")]
    assert all(float(row[-4]) > 0 for row in rows)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two CPUs")
@pytest.mark.plain_build_only
@pytest.mark.parametrize("action", ["alert", "drop"])
def test_a_memif_trial_passes_only_if_every_frame_returns(weir, program, action):
    generator = Generator(SMALL, TEXT)
    rules = weir.file("a.rules", f'{action} http any any -> any any (http.method; content:"GET"; sid:1;)')
    words = [weir.file("a.pcap", generator.capture()), "--rules", rules, "--build", program.parent, "--json"]
    # Fewer frames than the queue holds, so that a busy machine loses none.
    done = tool("memif.py", *words, "--most", "0.05", "--trials", "1", "--copies", "2", "--seconds", "0")
    plain, inspected = (json.loads(line)["trials"][0] for line in done.stdout.splitlines())
    assert plain["returned"] == plain["sent"] == inspected["sent"] == 4 * generator.tally.frames
    assert not plain["faults"] and bool(inspected["faults"]) == (action == "drop")


@pytest.mark.plain_build_only
def test_suricata_forwards_between_memif_ports(weir, program):
    need("suricata")
    generator = Generator(SMALL, TEXT)
    words = [weir.file("a.pcap", generator.capture()), "--build", program.parent, "--json", "--suricata"]
    done = tool("memif.py", *words, "--most", "0.05", "--trials", "1", "--copies", "2", "--seconds", "0")
    report = json.loads(done.stdout.splitlines()[-1])
    assert report["sensor"] == "Suricata" and report["trials"][0]["returned"] == 4 * generator.tally.frames


def test_every_copy_and_lap_is_fresh_and_only_the_steady_part_is_timed(weir, program):
    generator = Generator(Load(flows=100), TEXT)
    words = ["3", "5", "0", "-Q", "-r", weir.file("a.pcap", generator.capture()), "-S", weir.file("a", CANARY_RULE)]
    words += ["--set", "output.counters=counters.json"]
    done = subprocess.run(
        [program.with_name("weir-bench"), "--json", *words], cwd=weir.folder, check=True, capture_output=True
    )
    timing, counters = json.loads(done.stdout.splitlines()[-1]), json.loads((weir.folder / "counters.json").read_text())
    assert counters["flow.opened"] == 15 * 100
    assert counters["detect.alert"] == 15
    assert counters["detect.body_bytes"] == 15 * generator.tally.body_bytes
    for timed in timing.values():
        assert timed["frames"] == pytest.approx((15 - 4) * generator.tally.frames, abs=64)


def test_experiments_write_their_figures_and_charts(program, tmp_path):
    done = tool("bench.py", "passes", "--scale", "0.1", "--build", program.parent, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    points = json.loads((tmp_path / "passes.json").read_text())["points"]
    assert [(point["step"], point["inspected"]) for point in points] == [("1", 1), ("2", 1), ("8", 1), ("32", 1)]
    assert len(ElementTree.parse(tmp_path / "passes.svg").findall(".//{*}circle")) == 2 * len(points)


def test_a_chart_puts_decades_evenly_apart():
    root = ElementTree.fromstring(svg(Chart("<title>", "x", "y", {"a & b": {"1": 1, "2": 10, "3": 100}})))
    low, middle, high = (int(circle.get("cy")) for circle in root.findall(".//{*}circle"))
    assert low - middle == middle - high > 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["bench.py", "speed"], "there is no experiment speed"),
        (["bench.py", "--rules", "missing.rules"], "missing.rules"),
        (["generate.py", "out.pcap", "--size", "63"], "from 64 to 1518"),
        (["pktgen.py", "--pktgen", "missing-program"], "missing-program is not installed"),
    ],
)
def test_bad_input_is_named(words, message):
    done = tool(*words)
    assert done.returncode and message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(("limit", "trials"), [(3.3, 7), (10, 1), (0, 12)])
def test_the_search_closes_in_on_the_highest_rate_that_passes(limit, trials):
    results = search(lambda rate: {"gbps": rate, "faults": ["lost"] * (rate > limit)}, 10, 0.05, 12)
    assert len(results) == trials
    assert limit * 0.95 <= max((result["gbps"] for result in results if not result["faults"]), default=0) <= limit


@pytest.mark.parametrize("short", ["received", "sensor_received", "sensor_forwarded", "canaries", "body_bytes"])
def test_a_trial_fails_on_any_count_that_falls_short(short):
    tally = Tally(frames=100, canaries=2, body_bytes=5000)
    result = dict.fromkeys(["sent", "received", "sensor_received", "sensor_forwarded"], 103)
    result |= {"canaries": 2, "body_bytes": 5000}
    assert find_faults(result, tally) == []
    assert find_faults(result | {short: result[short] - 1}, tally)[0].startswith(short)
