#!/usr/bin/env python3
"""The zero-loss rate and latency between two memif ports, with a generator on another core. Needs no root."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from math import ceil
from pathlib import Path

from measure import GIGABITS_A_BYTE, ROOT, Failure, Json, run_main
from measure.suricata import command
from measure.wire import search
from traffic import read_pcap

PATIENCE_S, RESOLUTION = 300, 0.05
# The ring of the way back is the longer, so that it is never the one to overflow.
RINGS_LOG2 = (10, 13)
MAX_VARIANTS, MAX_METERED_US = 65535, 20000
SURICATA_PORT = {
    "threads": 1,
    "promisc": True,
    "multicast": False,
    "mtu": 1500,
    "copy-mode": "ips",
    "checksum-checks": False,
    "checksum-checks-offload": False,
    "mempool-size": 16383,
    "mempool-cache-size": 256,
    "rx-descriptors": 1024,
    "tx-descriptors": 1024,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("capture", type=Path, help="classic pcap, with Ethernet frames")
    add("--rules", type=Path, default=ROOT / "configs" / "demo.rules", help="they must block none of the traffic")
    add("--build", type=Path, default=ROOT / "build", metavar="DIR", help="where weir and weir-generator are")
    add("--suricata", nargs="?", const="suricata", metavar="PROGRAM", help="measure its DPDK mode too")
    add("--copies", type=int, default=32, help="of the capture, played at once (default: 32)")
    add("--seconds", type=float, default=2, help="of each trial, but at least two laps (default: 2)")
    add("--most", type=float, default=40, metavar="GBITS", help="the first rate to try (default: 40)")
    add("--trials", type=int, default=8, help="for each search (default: 8)")
    add("--json", action="store_true", help="print every trial as JSON")
    return parser.parse_args()


class Rig:
    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.arguments, self.folder = arguments, folder
        frames = read_pcap(arguments.capture.read_bytes())
        if not frames:
            raise Failure(f"{arguments.capture} holds no packets")
        self.frames, self.bytes = len(frames), sum(map(len, frames))
        self.cpus = sorted(os.sched_getaffinity(0))
        if len(self.cpus) < 2:
            raise Failure("the generator and the sensor need a CPU each")

    def ports(self, role: str) -> list[str]:
        shared = f"role={role},socket={self.folder / 'memif'},socket-abstract=no"
        return [f"net_memif{side},id={side},rsize={RINGS_LOG2[side]},{shared}" for side in range(2)]

    def generator(self, cpu: int, role: str) -> list[object]:
        return ["taskset", "-c", cpu, self.arguments.build.resolve() / "weir-generator", *self.ports(role)]

    def forwarding(self) -> tuple[list[object], str]:
        """Like the next, gives a command and what it prints when it is ready."""
        return self.generator(self.cpus[-1], "server"), "ready"

    def weir(self) -> tuple[list[object], str]:
        words: list[object] = [self.arguments.build.resolve() / "weir", "-S", self.arguments.rules.resolve()]
        words += [word for port in self.ports("server") for word in ("-i", port)]
        settings = (f"workers.cpus={self.cpus[-1]}", "workers.prefault=yes", "output.counters=counters.json")
        return [
            *words,
            "-k",
            "none",
            *(word for each in (*settings, "state.file=") for word in ("--set", each)),
        ], "ready"

    def suricata(self) -> tuple[list[object], str]:
        eal = dict.fromkeys(("no-huge", "no-pci", "no-shconf", "no-telemetry"), "")
        ports = [
            SURICATA_PORT | {"interface": f"net_memif{side}", "copy-iface": f"net_memif{1 - side}"} for side in (0, 1)
        ]
        # It refuses to start unless each port's worker has a CPU that no other thread is given.
        cpus = [{"management-cpu-set": {"cpu": []}}, {"worker-cpu-set": {"cpu": self.cpus[-2:], "mode": "exclusive"}}]
        settings = {
            "dpdk": {"eal-params": eal | {"m": 1024, "vdev": self.ports("server")}, "interfaces": ports},
            "threading": {"set-cpu-affinity": True, "cpu-affinity": cpus},
        }
        (path := self.folder / "dpdk.yaml").write_text(f"%YAML 1.1\n---\n{json.dumps(settings)}\n")
        words = command(self.arguments.suricata, self.arguments.rules.resolve(), self.folder)
        return [*words, "--include", path, "--dpdk", "-k", "none"], "Engine started"

    def confine_suricata(self, process: subprocess.Popen[bytes]) -> None:
        """To the sensor's CPU. No frame comes to its second port, whose worker must not poll the time away."""
        for thread in Path(f"/proc/{process.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), self.cpus[-1:])
            if "net_memif1" in (thread / "comm").read_text():
                os.sched_setscheduler(int(thread.name), os.SCHED_IDLE, os.sched_param(0))

    @contextmanager
    def running(self, words: list[object], sign: str) -> Iterator[subprocess.Popen[bytes]]:
        log = self.folder / "output"
        for stale in ("memif", "counters.json", "eve.json"):
            (self.folder / stale).unlink(missing_ok=True)
        with log.open("w") as output:
            sensor = subprocess.Popen(list(map(str, words)), cwd=self.folder, stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + PATIENCE_S
            while sign not in log.read_text(errors="replace"):
                if sensor.poll() is not None or time.monotonic() > deadline:
                    raise Failure(f"the sensor did not start: {log.read_text(errors='replace')[-1000:]}")
                time.sleep(0.05)
            yield sensor
        finally:
            sensor.kill()
            sensor.wait()

    def faults(self, result: Json) -> list[str]:
        found = ["frames were lost"] if result["missed"] or not result["is_whole"] else []
        if (path := self.folder / "counters.json").exists():
            counters = json.loads(path.read_text())
            found += [
                f"{name} is {counters[name]}" for name in ("overflow.shed", "uninspected.packets") if counters[name]
            ]
        return found

    def trial(self, sensor: Callable[[], tuple[list[object], str]], gbps: float) -> Json:
        rate = gbps / GIGABITS_A_BYTE * self.frames / self.bytes
        copies = self.arguments.copies
        laps = min(max(2, ceil(rate * self.arguments.seconds / self.frames / copies)), MAX_VARIANTS // copies)
        words = [*self.generator(self.cpus[0], "client"), laps, copies, f"{rate:.0f}", self.arguments.capture]
        with self.running(*sensor()) as process:
            if sensor == self.suricata:
                self.confine_suricata(process)
            with subprocess.Popen(list(map(str, words)), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as generator:
                assert generator.stdout
                line = generator.stdout.readline()
                process.terminate()
                process.wait(PATIENCE_S)
        if not line:
            raise Failure("weir-generator failed")
        result: Json = json.loads(line)
        return {
            "gbps": gbps,
            "mpps": rate / 1e6,
            "latency_us": result["steady"]["with_queue_us"],
            "faults": self.faults(result),
            **{name: result[name] for name in ("sent", "returned", "missed", "seconds")},
        }


def describe(name: str, best: Json | None, half: Json | None) -> str:
    if not best or not half:
        return f"{name:17} lost frames at every rate that was tried"
    latency = half["latency_us"]
    text = f"{name:17} {best['gbps']:6.2f} Gbit/s {best['mpps']:6.3f} Mpps without loss"
    if half["faults"]:
        return f"{text}; at half of that, {half['faults'][0]}"
    tail = f"{'at least ' * (latency['99'] >= MAX_METERED_US)}{latency['99']:.0f}"
    return f"{text}; at half of that, latency {latency['50']:.1f} us, and {tail} us at the 99th percentile"


def main() -> int:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(arguments, Path(folder))
        sensors = {"plain forwarding": rig.forwarding, "weir": rig.weir}
        sensors |= {"Suricata": rig.suricata} if arguments.suricata else {}
        for name, sensor in sensors.items():
            trials = search(partial(rig.trial, sensor), arguments.most, RESOLUTION, arguments.trials)
            best = max((each for each in trials if not each["faults"]), key=lambda each: each["gbps"], default=None)
            half = rig.trial(sensor, best["gbps"] / 2) if best else None
            report = {"sensor": name, "zero_loss": best, "at_half": half, "trials": trials}
            print(json.dumps(report) if arguments.json else describe(name, best, half), flush=True)
    return 0


if __name__ == "__main__":
    run_main(main)
