"""A sensor inline between two of Pktgen's ports, and RFC 2544's search for the rate at which it loses nothing."""

import json
import os
import re
import shlex
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from measure import GIGABITS_A_BYTE, ROOT, Failure, Json, execute, suricata
from measure.process import Process
from measure.rules import count_canaries
from traffic.load import Tally

SCRIPT = ROOT / "configs" / "pktgen" / "trial.lua"
WIRE_OVERHEAD_BYTES = 24  # check sequence, preamble and gap
RING_FRAMES = 4096  # weir's default; Suricata and Pktgen get the same


@dataclass
class Wiring:
    ports: list[str]  # the sensor's
    pktgen_eal: list[str]
    sensor_prefix: list[str] = field(default_factory=list)
    pktgen_prefix: list[str] = field(default_factory=list)


@contextmanager
def veth_wiring() -> Iterator[Wiring]:
    """Two namespaces of its own, joined by two veth pairs. The sensor gets the first CPU, and Pktgen the last."""
    sensor, tester = (f"weir-{os.getpid()}-{role}" for role in ("sensor", "pktgen"))
    inside = {space: ["ip", "netns", "exec", space] for space in (sensor, tester)}
    cpus = sorted(os.sched_getaffinity(0))
    eal = ["--no-huge", "--no-pci", "--no-shconf", "--no-telemetry", "-m", "8192"]
    eal += ["--lcores", f"0@{cpus[-1]},1@{cpus[-1]}"]
    ports = ["west", "east"]
    with ExitStack() as undo:
        for space in inside:
            execute("ip", "netns", "add", space)
            undo.callback(execute, "ip", "netns", "delete", space)
            # IPv6 would send frames of its own accord.
            execute(*inside[space], "sh", "-c", "echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6")
        for number, port in enumerate(ports):
            execute("ip", "-n", sensor, "link", "add", port, "type", "veth", "peer", "name", port, "netns", tester)
            for space in inside:
                execute(*inside[space], "ethtool", "-K", port, "tx", "off", "rxvlan", "off")
                execute("ip", "-n", space, "link", "set", port, "up")
            eal += ["--vdev", f"net_af_packet{number},iface={port},framecnt={RING_FRAMES}"]
        yield Wiring(ports, eal, [*inside[sensor], "taskset", "-c", str(cpus[0])], inside[tester])


def search(trial: Callable[[float], Json], most: float, resolution: float, trials: int) -> list[Json]:
    """Halves the interval between a rate that passed and one that failed (RFC 2544, 26.1). Returns every trial."""
    results: list[Json] = []
    low, high, rate = 0.0, most, most
    while len(results) < trials and high - low > high * resolution:
        result = trial(rate)
        results.append(result)
        if result["faults"]:
            high = min(rate, result["gbps"])  # Pktgen may have fallen short of the rate
        else:
            low = rate
        rate = (low + high) / 2
    return results


def find_faults(result: Json, tally: Tally) -> list[str]:
    """A trial passes if nothing was lost, the counts agree, and every flow was new to the sensor and inspected."""
    expected = {
        "received": result["sent"],
        "sensor_received": result["sent"],
        "sensor_forwarded": result["received"],
        "canaries": tally.canaries,
        "body_bytes": tally.body_bytes,
    }
    faults = [f"{name} {result[name]} of {due}" for name, due in expected.items() if result.get(name, due) != due]
    return faults + ([f"sent {result['sent']} of {tally.frames}"] if result["sent"] < tally.frames else [])


@dataclass
class Harness:
    arguments: Namespace
    wiring: Wiring
    rules: Path
    capture: Path
    tally: Tally

    def _play(self, sensor: Process, gbps: float, folder: Path) -> Json:
        path = folder / "result.json"
        pktgen = [self.arguments.pktgen, *self.wiring.pktgen_eal, "--", "-P", "-m", self.arguments.pktgen_map]
        pktgen += ["-s", f"0:{self.capture}", "-l", folder / "pktgen.log", "-f", SCRIPT]
        words = [*self.wiring.pktgen_prefix, "env", f"TRIAL_FRAMES={self.tally.frames}", f"TRIAL_RESULT={path}"]
        words.append(f"TRIAL_RATE={100 * gbps / self.arguments.link}")
        # Pktgen needs a terminal, which script(1) gives it.
        words += ["script", "-qefc", f"exec {shlex.join(map(str, pktgen))}", "/dev/null"]
        with Process(words, folder / "pktgen.out") as tester:
            tester.wait_until(path.with_suffix(".json.started").exists)
            before = sensor.cpu_seconds()
            tester.wait_until(path.exists)
            result: Json = json.loads(path.read_text()) | {"cpu_seconds": sensor.cpu_seconds() - before}
            sensor.child.terminate()  # first, since a memif port does not survive its peer
        return result

    def _run(self, words: list[object], ready: str, gbps: float, log: Path) -> Json:
        with Process([*self.wiring.sensor_prefix, *words], log) as sensor:
            sensor.wait_until(lambda: re.search(ready, sensor.output, re.MULTILINE))
            return self._play(sensor, gbps, log.parent)

    def _weir(self, gbps: float, folder: Path) -> Json:
        path = folder / "counters.json"
        words = [self.arguments.build / "weir", "-S", self.rules, "-l", folder, "--set", f"output.counters={path}"]
        words += [word for port in self.wiring.ports for word in ("-i", port)]
        result = self._run([*words, *shlex.split(self.arguments.weir_options)], "^ready", gbps, folder / "weir.out")
        counters = json.loads(path.read_text())
        return result | {
            "sensor_received": counters["decoder.pkts"],
            "sensor_forwarded": counters["worker.forwarded"],
            "body_bytes": counters["detect.body_bytes"],
            "flows": counters["flow.opened"],
            "resent": counters["stream.resent"],
        }

    def _suricata(self, gbps: float, folder: Path) -> Json:
        west, east = self.wiring.ports
        common = {"copy-mode": "ips", "threads": 1, "defrag": "no", "use-mmap": "yes", "ring-size": RING_FRAMES}
        ports = [
            {"interface": port, "copy-iface": other, "cluster-id": cluster, "cluster-type": "cluster_flow"} | common
            for cluster, (port, other) in enumerate([(west, east), (east, west)], 1)
        ]
        include, log = folder / "ports.yaml", folder / "suricata.out"
        include.write_text(f"%YAML 1.1\n---\naf-packet: {json.dumps(ports)}\n")
        words = suricata.command(self.arguments.suricata, self.rules, folder)
        result = self._run(
            [*words, "--include", include, "--af-packet", "--runmode", "workers"], "Engine started", gbps, log
        )
        counts = re.search(rf"{re.escape(west)}: packets: (\d+), drops: (\d+)", log.read_text())
        if not counts:
            raise Failure(f"Suricata gave no counts:\n{log.read_text()}")
        return result | {"sensor_received": int(counts[1]) - int(counts[2])}

    def trial(self, engine: str, gbps: float) -> Json:
        """The sensor starts anew each time, so it has met none of the capture's flows."""
        with tempfile.TemporaryDirectory() as name:
            result = {"weir": self._weir, "suricata": self._suricata}[engine](gbps, Path(name))
            result["canaries"] = count_canaries(Path(name))
        wire_bytes = self.tally.bytes + self.tally.frames * WIRE_OVERHEAD_BYTES
        return result | {
            "asked_gbps": gbps,
            "gbps": wire_bytes * GIGABITS_A_BYTE / result["seconds"],
            "mpps": self.tally.frames / result["seconds"] / 1e6,
            "faults": find_faults(result, self.tally),
        }
