#!/usr/bin/env python3
"""Measures how weir's workers scale, and what an overflow worker saves in a burst. Run it on an idle machine."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from traffic import Conversation, pcap

ROOT = Path(__file__).resolve().parent.parent
VISITS = 2000
VISITS_AT_ONCE = 100
OVERLOAD = 1.2  # the burst's rate, against what one worker can take
LOSSES = {"missed": "capture.kernel_drops", "ring full": "drop.queue_full", "shed": "overflow.shed"}


def web_traffic() -> bytes:
    """Visits from many clients to pages of 1 to 20 kB."""
    chance = random.Random(1)
    text = (ROOT / "LICENSE").read_bytes() * 20
    frames: list[bytes] = []
    for _ in range(VISITS // VISITS_AT_ONCE):
        visits = []
        for _ in range(VISITS_AT_ONCE):
            page = text[: chance.randrange(1000, 20000)]
            talk = Conversation(client=f"10.{chance.randrange(256)}.{chance.randrange(256)}.{chance.randrange(256)}")
            talk.open().send(b"GET /page HTTP/1.1\r\nHost: example.com\r\n\r\n")
            talk.reply(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(page), page))
            visits.append(talk.close().frames)
        frames += [visit[at] for at in range(max(map(len, visits))) for visit in visits if at < len(visit)]
    return pcap(frames)


class Bench:
    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.arguments = arguments
        self.folder = folder
        self.capture = arguments.capture or folder / "web.pcap"
        if not arguments.capture:
            self.capture.write_bytes(web_traffic())

    def run(self, rate: float, *flags: str) -> dict[str, Any]:
        report = self.folder / "counters.json"
        command = [self.arguments.program, str(self.arguments.laps), f"{rate:.0f}", "-Q", "-r", self.capture]
        command += ["-S", self.arguments.rules, "-l", self.folder, "--set", f"output.counters={report}"]
        done = subprocess.run([*command, *flags, *self.arguments.flags], capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stderr)
        counters: dict[str, Any] = json.loads(report.read_text())
        return counters

    def scaling(self) -> list[float]:
        """Packets a second, by number of workers: the best of the runs, which take turns."""
        counts = range(1, self.arguments.workers + 1)
        rounds = [[self.run(0, "--workers", str(count)) for count in counts] for _ in range(self.arguments.runs)]
        rates: list[float] = []
        for count, runs in zip(counts, zip(*rounds, strict=True), strict=True):
            best = min(runs, key=lambda run: run["seconds"])
            rates.append(best["decoder.pkts"] / best["seconds"])
            gigabits = best["decoder.bytes"] * 8e-9 / best["seconds"]
            print(f"workers {count}: {rates[-1] / 1e6:6.2f} Mpps {gigabits:6.1f} Gbit/s {rates[-1] / rates[0]:5.2f}x")
        return rates

    def burst(self, rate: float) -> None:
        print(f"a burst of {rate / 1e6:.2f} Mpps at one worker, as shares of its packets:")
        for spare in (0, 1):
            run = self.run(rate, "--set", f"overflow.workers={spare}")
            offered = run["decoder.pkts"] + run["capture.kernel_drops"]
            shares = LOSSES | {"diverted": "overflow.diverted"}
            print(f"overflow workers {spare}:", *(f"{run[key] / offered:6.1%} {name}" for name, key in shares.items()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "weir-bench")
    parser.add_argument("--rules", type=Path, default=ROOT / "configs" / "demo.rules")
    parser.add_argument("--capture", type=Path, help="default: made-up web traffic")
    parser.add_argument("--laps", type=int, default=64, help="times that the capture is played, with new addresses")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--workers", type=int, default=2, help="measure from one up to this many")
    parser.add_argument("--at-least", type=float, default=0, metavar="RATIO", help="fail if they gain less over one")
    parser.add_argument("flags", nargs="*", help="more of weir's options, after --")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments, Path(folder))
        rates = bench.scaling()
        bench.burst(rates[0] * OVERLOAD)
    return 0 if rates[-1] / rates[0] >= arguments.at_least else 1


if __name__ == "__main__":
    sys.exit(main())
