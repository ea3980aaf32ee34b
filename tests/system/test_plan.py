"""--plan prints a configuration that works, or names what stands in the way. No test here depends on a speed."""

import re
import subprocess

import pytest

from traffic import Conversation, pcap

RULE = 'drop tcp any any -> any any (content:"attack"; sid:1;)'
BIG = ["--set", "plan.cores=16", "--set", "plan.memory=4096gb"]


def traffic(clients, flows=64):
    talks = [Conversation(f"10.0.0.{flow % clients}", client_port=40000 + flow, server_port=9) for flow in range(flows)]
    return [frame for talk in talks for frame in talk.open().reply(b"picnic " * 2000).close().frames]


@pytest.fixture
def plan(weir):
    def run(rate, frames, *flags, status=0):
        words = ["--plan", rate, "-r", weir.file("sample.pcap", pcap(frames)), *flags]
        words += [] if "-c" in flags else ["-S", weir.file('a "quoted" name.rules', RULE)]
        done = subprocess.run([weir.program, *words], cwd=weir.folder, capture_output=True, text=True, check=False)
        assert done.returncode == status and "Sanitizer" not in done.stderr, done.stderr
        assert bool(done.stdout) == (status == 0)
        return done.stdout or done.stderr

    return run


def test_the_configuration_runs_the_sample_and_planning_leaves_no_trace(weir, plan):
    rules = weir.file("site.rules", RULE)
    site = weir.file(
        "site.yaml", f"rule-files: [{rules}]\nworkers: {{count: 7}}\noutput: {{fast: yes}}\npid-file: pid\n"
    )
    frames = traffic(8) + Conversation().open().send(b"attack").frames
    text = plan("1 Mbit/s", frames, "-c", site)
    assert {path.name for path in weir.folder.iterdir()} == {"site.rules", "site.yaml", "sample.pcap"}
    assert "count: 1\n" in text and "nr_hugepages" in text and "offload" not in text
    config = weir.file("elsewhere/plan.yaml", text)
    weir.command("-T", "-c", config)
    run = weir.command("-Q", "-c", config, "-r", weir.folder / "sample.pcap")
    assert run.sids == [1] and run.counters["uninspected.packets"] == 0 and len(run.counters["workers"]) == 1


@pytest.mark.plain_build_only
def test_a_described_machine_with_its_ports_and_card(weir, plan):
    card = ["-i", "3b:00.0", "-i", "3b:00.1", "--set", "plan.nic-driver=mlx5_core"]
    text = plan("1mbit", traffic(8), *BIG, *card)
    assert 'first: "0000:3b:00.0"\n  second: "0000:3b:00.1"' in text and "backend: auto" in text
    weir.command("-T", "-c", weir.file("plan.yaml", text))


def test_one_flow_is_more_than_any_number_of_machines_can_take(plan):
    text = plan("10000gbit", traffic(1, flows=1), *BIG, status=1)
    assert "one flow, between 10.0.0.0 port 40000 and 203.0.113.80 port 9" in text and "No number of" in text


@pytest.mark.plain_build_only
@pytest.mark.parametrize(
    ("setting", "expected"),
    [("plan.nic-gbit=1", r"the NIC: 2 ports of 1 Gbit/s.\n[2-9] such"), ("plan.memory=64mb", "memory.*\nEven 1024")],
)
def test_other_bottlenecks(plan, setting, expected):
    flags = [*BIG, "--set", "plan.core-speed=1000", "--set", "plan.headroom=0", "--set", setting]
    assert re.search(expected, plan("3gbit" if "nic" in setting else "1mbit", traffic(64), *flags, status=1))


@pytest.mark.parametrize(("rate", "frames", "expected"), [("40", 8, "such as 40gbit"), ("1gbit", 0, "no IP packets")])
def test_mistakes(plan, rate, frames, expected):
    assert expected in plan(rate, traffic(1)[:frames], status=1)
