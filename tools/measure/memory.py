"""One point of an experiment: traffic through weir-bench, beside plain forwarding and perhaps Suricata."""

import json
import os
from argparse import Namespace
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from pathlib import Path
from statistics import median_high

from measure import GIGABITS_A_BYTE, Json, execute
from measure.rules import find_triggers, read_rules, resized, write_rules
from measure.suricata import Suricata
from traffic import read_pcap
from traffic.load import Generator, Load, Tally
from traffic.payloads import read_text

# A capture has about this many segments of answers. weir-bench plays copies of it to make up the flows.
CAPTURE_SEGMENTS = 8000
MIN_TIMED_FRAMES = 400_000
SURICATA_FRAMES = 30_000
MIN_FLOWS = 100
TABLE_ROOM = 1.1
CPU_CLOCK = "cpu_seconds"
KEPT_COUNTERS = ("drop.", "uninspected.", "overflow.", "funnel.", "capture.", "detect.", "stream.", "flow.")


@dataclass(frozen=True)
class Sample:
    """A capture, and how to play it so that it gives a load."""

    path: Path
    tally: Tally
    laps: int
    copies: int

    @property
    def flows(self) -> int:
        return self.tally.conversations * self.copies


def rates(tally: Tally, frames_a_second: float) -> Json:
    captures = frames_a_second / tally.frames
    return {
        "gbps": captures * tally.bytes * GIGABITS_A_BYTE,
        "mpps": frames_a_second / 1e6,
        "payload_mpps": captures * tally.frames_with_payload / 1e6,
        "goodput_gbps": captures * tally.body_bytes * GIGABITS_A_BYTE,
    }


def fastest(runs: Iterable[Json], clock: str) -> Json:
    return min(runs, key=lambda run: run["weir"][clock])


class Bench(ExitStack):
    def __init__(self, arguments: Namespace, folder: Path) -> None:
        super().__init__()
        self.arguments, self.folder = arguments, folder
        self.rules = read_rules(arguments.rules)
        self.text = read_text(arguments.text)
        self.samples: dict[Load, Sample] = {}
        self.suricatas: dict[Path, Suricata] = {}

    @cached_property
    def triggers(self) -> list[bytes]:
        return find_triggers(self.arguments.build / "weir", self.rules)

    def scaled(self, number: int) -> int:
        return ceil(number * float(self.arguments.scale))

    def rule_file(self, count: int | None) -> Path:
        path = self.folder / f"{count or 'all'}.rules"
        return path if path.exists() else write_rules(path, resized(self.rules, count) if count else self.rules)

    def sample(self, load: Load) -> Sample:
        if load not in self.samples:
            flows = max(self.scaled(load.flows), MIN_FLOWS)
            copies = ceil(flows / max(self.scaled(CAPTURE_SEGMENTS) // load.segments, MIN_FLOWS))
            triggers = self.triggers if load.matching else []
            generator = Generator(replace(load, flows=flows // copies), self.text, triggers)
            path = self.folder / f"{len(self.samples)}.pcap"
            path.write_bytes(generator.capture())
            laps = 1 + ceil(self.scaled(MIN_TIMED_FRAMES) / (generator.tally.frames * copies))
            self.samples[load] = Sample(path, generator.tally, laps, copies)
        return self.samples[load]

    def full_table(self, load: Load) -> tuple[str, str]:
        """Flags for the state of a sensor that has run for long: each new flow takes the place of a finished one."""
        return "--set", f"flow.capacity={ceil(self.sample(load).flows * TABLE_ROOM)}"

    def _play(self, sample: Sample, rules: Path, mpps: float, flags: Sequence[object]) -> tuple[Json, Json]:
        counters = self.folder / "counters.json"
        words = [self.arguments.build / "weir-bench", "--json", sample.laps, sample.copies, f"{mpps * 1e6:.0f}", "-Q"]
        words += ["-r", sample.path, "-S", rules, "-l", self.folder, "--set", f"output.counters={counters}"]
        words += flags
        # As on NICs, each worker has a CPU of its own.
        words += ["--set", f"workers.cpus={','.join(map(str, sorted(os.sched_getaffinity(0))))}"]
        output = execute(*words, *(word for setting in self.arguments.set for word in ("--set", setting)))
        (self.folder / "eve.json").unlink(missing_ok=True)
        return json.loads(output.splitlines()[-1]), json.loads(counters.read_text())

    def _run(self, load: Load, rules: int | None, mpps: float, clock: str, flags: Sequence[object]) -> Json:
        """`inspected` is the share of the offered body bytes that rules saw."""
        sample = self.sample(load)
        timing, counters = self._play(sample, self.rule_file(rules), mpps, flags)
        point: Json = {
            name: rates(sample.tally, timed["frames"] / timed[clock]) | timed for name, timed in timing.items()
        }
        plays = sample.laps * sample.copies
        inspected = counters["detect.body_bytes"] / (sample.tally.body_bytes * plays)
        point["weir"]["goodput_gbps"] *= inspected
        return point | {
            "ratio_to_forwarding": point["weir"]["mpps"] / point["forwarding"]["mpps"],
            "flows": sample.flows,
            "offered": sample.tally.frames * plays,
            "inspected": inspected,
            "counters": {name: value for name, value in counters.items() if value and name.startswith(KEPT_COUNTERS)},
        }

    def weir(
        self, load: Load, *flags: object, rules: int | None = None, mpps: float = 0, clock: str = CPU_CLOCK
    ) -> Json:
        return fastest((self._run(load, rules, mpps, clock, flags) for _ in range(self.arguments.runs)), clock)

    def latency(self, load: Load, mpps: float, *flags: object) -> Json:
        """At a set rate all runs take equally long, so the middle one by its 99th percentile stands for them."""
        runs = [self._run(load, None, mpps, "seconds", flags) for _ in range(self.arguments.runs)]
        tails = [run["weir"]["inside_us"]["99"] for run in runs]
        return runs[tails.index(median_high(tails))] | {"p99_us_of_runs": tails}

    def in_turns(self, points: Sequence[tuple[Load, int | None]], *flags: object) -> list[Json]:
        """For each load and count of rules. Their runs alternate, so that a slow minute weighs on all alike."""
        rounds = [[self._run(*point, 0, CPU_CLOCK, flags) for point in points] for _ in range(self.arguments.runs)]
        return [fastest(runs, CPU_CLOCK) for runs in zip(*rounds, strict=True)]

    def suricata(self, load: Load, rules: int | None) -> Json:
        """It reads the capture without its copies, so it has fewer flows at once than weir has."""
        sample, rule_file = self.sample(load), self.rule_file(rules)
        if rule_file not in self.suricatas:
            peer = Suricata(self.arguments.suricata, rule_file, self.folder / rule_file.stem)
            self.suricatas[rule_file] = self.enter_context(peer)
        laps = ceil(self.scaled(SURICATA_FRAMES) / sample.tally.frames)
        seconds, canaries = self.suricatas[rule_file].inspect(read_pcap(sample.path.read_bytes()), laps)
        return rates(sample.tally, sample.tally.frames * laps / seconds) | {
            "flows": sample.tally.conversations,
            "canaries": canaries,
            "canaries_sent": sample.tally.canaries * laps,
        }

    def compare(self, load: Load, *flags: object, rules: int | None = None) -> Json:
        point = self.weir(load, *flags, rules=rules)
        return point | {"suricata": self.suricata(load, rules)} if self.arguments.suricata else point
