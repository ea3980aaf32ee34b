#!/usr/bin/env python3
"""Drives weir inline with Pktgen-DPDK, and finds the highest rate at which it loses nothing and inspects all."""

import argparse
import json
import shlex
import shutil
import tempfile
from contextlib import nullcontext
from pathlib import Path

from measure import ROOT, Json, options, run_main
from measure.rules import read_rules, write_rules
from measure.wire import Harness, Wiring, search, veth_wiring


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--pktgen", default="pktgen", metavar="PROGRAM", help="version 23.06.1, built with Lua")
    options.add_inputs(parser)
    add("--suricata", nargs="?", const="suricata", metavar="PROGRAM", help="then measure it on the same ports")
    add("--ports", nargs=2, metavar="PORT", help="weir's; default: veth pairs in new namespaces, which needs root")
    add("--pktgen-eal", metavar="OPTIONS", help="with --ports: the EAL options that give Pktgen its two")
    add("--pktgen-map", default="1.[0-1]", metavar="MAP", help="its lcores for each port (%(default)s)")
    add("--weir-options", default="", metavar="OPTIONS")
    add("--link", type=float, default=10, metavar="GBPS", help="the speed that Pktgen's ports report (%(default)s)")
    add("--most", type=float, metavar="GBPS", help="the first rate to try; default: the link's")
    add("--resolution", type=options.percent, default=0.05, metavar="PERCENT", help="where the search ends (5)")
    add("--trials", type=options.count, default=10, help="at most, for each engine (%(default)s)")
    add("--out", type=Path, default=ROOT / "build" / "bench" / "pktgen.json", metavar="FILE")
    options.add_load(parser)
    parser.set_defaults(generations=10)
    arguments = parser.parse_args()
    if bool(arguments.ports) != bool(arguments.pktgen_eal):
        parser.error("--ports and --pktgen-eal go together")
    arguments.most = arguments.link if arguments.most is None else arguments.most
    if not 0 < arguments.most <= arguments.link:
        parser.error("--most must be above 0, and no more than --link")
    for program in filter(None, (arguments.pktgen, arguments.suricata)):
        if not shutil.which(program):
            parser.error(f"{program} is not installed; see docs/benchmarking.md")
    return arguments


def describe(result: Json) -> str:
    latency = "{least:.0f}/{mean:.0f}/{most:.0f}".format_map(result["latency_us"])
    return (
        f"{result['gbps']:.3f} Gbit/s, {result['mpps']:.3f} Mpps: sent {result['sent']}, "
        f"sensor saw {result['sensor_received']}, received {result['received']}, {result['canaries']} canaries, "
        f"{result['cpu_seconds']:.2f} CPU s, latency {latency} us"
    )


def measure(harness: Harness, engine: str) -> Json:
    def trial(gbps: float) -> Json:
        result = harness.trial(engine, gbps)
        print(f"  {describe(result)}: {'; '.join(result['faults']) or 'pass'}", flush=True)
        return result

    print(f"{engine}:", flush=True)
    trials = search(trial, harness.arguments.most, harness.arguments.resolution, harness.arguments.trials)
    best = max((result for result in trials if not result["faults"]), key=lambda result: result["gbps"], default=None)
    print(f"{engine} without loss: {describe(best) if best else 'at none of these rates'}")
    if not trials[0]["faults"]:
        print("  the first rate passed, so this is the limit of Pktgen or of --most, and not of the sensor")
    return {"zero_loss": best, "trials": trials}


def main() -> int:
    arguments = parse_arguments()
    generator = options.generator_of(arguments)
    wired = (
        nullcontext(Wiring(arguments.ports, shlex.split(arguments.pktgen_eal))) if arguments.ports else veth_wiring()
    )
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, wired as wiring:
        rules, capture = write_rules(Path(folder, "all.rules"), read_rules(arguments.rules)), Path(folder, "load.pcap")
        capture.write_bytes(generator.capture())
        print("the capture holds", json.dumps(vars(generator.tally)), flush=True)
        harness = Harness(arguments, wiring, rules, capture, generator.tally)
        results = {engine: measure(harness, engine) for engine in ["weir", "suricata"][: 1 + bool(arguments.suricata)]}
    report = {"rules": arguments.rules.name, "load": vars(generator.load), "capture": vars(generator.tally)}
    arguments.out.write_text(json.dumps(report | results, indent=1) + "\n")
    return 0 if results["weir"]["zero_loss"] else 1


if __name__ == "__main__":
    run_main(main)
