#!/usr/bin/env python3
"""Runs the experiments through weir's own workers, from memory, and writes JSON and charts. Use an idle machine."""

import argparse
import json
import os
import re
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from measure import ROOT, Json, execute, options, run_main
from measure.charts import svg
from measure.experiments import EXPERIMENTS, cores_chart, describe
from measure.memory import Bench


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="EXPERIMENT", help=f"of {', '.join(EXPERIMENTS)}; default: all")
    options.add_inputs(parser)
    add("--suricata", nargs="?", const="suricata", metavar="PROGRAM", help="measure it too, where it applies")
    add("--out", type=Path, default=ROOT / "build" / "bench", metavar="DIR", help="gets NAME.json and NAME.svg")
    add("--runs", type=options.count, default=1, help="of each point; the fastest counts (latency: the middle one)")
    add("--workers", type=options.count, default=len(os.sched_getaffinity(0)), help="the most to try")
    add("--scale", type=options.percent, default=1, metavar="PERCENT", help="of flows and rules, for a quick trial")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of weir's")
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(EXPERIMENTS):
        parser.error(f"there is no experiment {name}; choose from {', '.join(EXPERIMENTS)}")
    if not arguments.scale:
        parser.error("--scale must be above 0")
    return arguments


def circumstances(bench: Bench) -> Json:
    arguments = bench.arguments
    return {
        "date": datetime.now(UTC).date().isoformat(),
        "processor": re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1],
        "cpus": os.cpu_count(),
        "weir": execute(arguments.build / "weir", "--version").strip(),
        "suricata": arguments.suricata and execute(arguments.suricata, "-V").strip(),
        "rules": {"file": arguments.rules.name, "count": len(bench.rules)},
        "text": {"file": arguments.text.name, "bytes": len(bench.text)},
        "runs": arguments.runs,
        "scale": arguments.scale,
        "settings": arguments.set,
    }


def run_experiment(bench: Bench, name: str) -> None:
    experiment, out = EXPERIMENTS[name], bench.arguments.out
    points = []
    for point in experiment.measure(bench):
        print(describe(point), flush=True)
        points.append(point)
    rounded = json.loads(json.dumps(points), parse_float=lambda text: float(f"{float(text):.4g}"))
    (out / f"{name}.json").write_text(json.dumps(circumstances(bench) | {"points": rounded}) + "\n")
    chart = experiment.chart(points)
    if bench.arguments.scale < 1:
        chart.title += f" (a trial at {bench.arguments.scale:.1%} scale)"
    (out / f"{name}.svg").write_text(svg(chart), "utf-8")
    if name == "sizes":
        (out / "cores.svg").write_text(svg(cores_chart(chart)), "utf-8")


def main() -> int:
    arguments = parse_arguments()
    names = arguments.names or list(EXPERIMENTS)
    arguments.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, Bench(arguments, Path(folder)) as bench:
        for number, name in enumerate(names, 1):
            print(f"[{number}/{len(names)}] {name}: {EXPERIMENTS[name].title}", flush=True)
            run_experiment(bench, name)
    print(f"results and charts are in {arguments.out}")
    return 0


if __name__ == "__main__":
    run_main(main)
