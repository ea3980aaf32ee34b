"""The experiments. Each yields its points as it measures them: a step of x, a line's name, and the figures."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from measure import Json
from measure.charts import Chart
from measure.memory import Bench
from traffic.load import IMIX, MIN_FRAME, Load

HEADLINE = Load(flows=100_000, segments=17)  # 25 kB, the mean body in a capture of web browsing
SMALL_FRAMES = replace(HEADLINE, size=MIN_FRAME)
SWEEP = Load(flows=10_000)
LONG = Load(flows=1000, segments=128)  # room for a recovery distance of 100
SHORT_ANSWER, MANY_SMALL_FRAMES = 8, 256  # segments
LINK_GBPS = 100
OVERLOAD = 1.2  # a burst's rate, against what one worker can take
PREFAULT = ("--set", "workers.prefault=true")  # for what goes by the clock
NAMES = {"weir": "weir", "forwarding": "plain forwarding", "suricata": "Suricata"}

Points = Iterator[Json]


def named(step: str, point: Json, line: str = "") -> Json:
    return {"step": step, "line": line} | point


def headline(bench: Bench) -> Points:
    steady = bench.full_table(HEADLINE)
    full, lossy = bench.in_turns([(HEADLINE, None), (replace(HEADLINE, loss=0.003, distance=3), None)], *steady)
    yield named("1518 B", full)
    yield named("0.3% loss", lossy | {"cost": 1 - lossy["weir"]["gbps"] / full["weir"]["gbps"]})
    yield named("short answers", bench.weir(replace(HEADLINE, segments=SHORT_ANSWER), *steady))
    yield named("64 B", bench.weir(SMALL_FRAMES, *steady))
    yield named("64 B, long", bench.weir(replace(SMALL_FRAMES, segments=MANY_SMALL_FRAMES), *steady))
    few, many = bench.in_turns([(HEADLINE, bench.scaled(10_000)), (HEADLINE, bench.scaled(40_000))], *steady)
    yield named("10,000 rules", few)
    yield named("40,000 rules", many | {"cost": 1 - many["weir"]["gbps"] / few["weir"]["gbps"]})


def latency(bench: Bench) -> Points:
    steady = bench.full_table(HEADLINE)
    half = bench.weir(HEADLINE, *steady)["weir"]["mpps"] / 2
    yield named("half load", bench.latency(HEADLINE, half, *steady, *PREFAULT))


def sizes(bench: Bench) -> Points:
    for size in (64, 128, 256, 512, 1024, 1518, IMIX):
        yield named(str(size or "IMIX"), bench.compare(replace(SWEEP, size=size)))


def flows(bench: Bench) -> Points:
    for count in (1000, 10_000, 100_000, 1_000_000):
        yield named(f"{count:,}", bench.weir(Load(flows=count, segments=4)))


def rules(bench: Bench) -> Points:
    for count in map(bench.scaled, (100, 1000, 10_000, 40_000)):
        yield named(f"{count:,}", bench.compare(SWEEP, rules=count))


def matching(bench: Bench) -> Points:
    for share in (0, 0.1, 0.5, 1):
        yield named(f"{share:.0%}", bench.compare(replace(SWEEP, matching=share)))


def loss(bench: Bench) -> Points:
    room = ("--set", "stream.reorder-memory=256mb")
    for distance in (3, 100):
        for percent in (0.3, 3, 30):
            load = replace(LONG, loss=percent / 100, distance=distance)
            yield named(f"{percent}%", bench.compare(load, *room), f"distance {distance}")


def attack(bench: Bench) -> Points:
    for share in (0, 0.1, 0.5, 0.9):
        yield named(f"{share:.0%}", bench.compare(replace(SWEEP, loss=0.003, attack=share)))


def passes(bench: Bench) -> Points:
    for count in (1, 2, 8, 32):
        nodes: list[Json] = [
            {"id": node, "filter": f"tcp port {node}", "match": "drop", "mismatch": node + 1}
            for node in range(1, count)
        ]
        nodes.append({"id": count, "rules": ["default"], "match": "out", "mismatch": "out"})
        policy = bench.folder / "policy.yaml"
        policy.write_text(json.dumps({"policy": {"initial": [{"id": 1}], "nodes": nodes}}))
        yield named(str(count), bench.weir(SWEEP, "-c", policy))


def workers(bench: Bench) -> Points:
    for count in range(1, bench.arguments.workers + 1):
        yield named(str(count), bench.weir(SWEEP, "--workers", count, *PREFAULT, clock="seconds"))


def burst(bench: Bench) -> Points:
    """Only new flows can be diverted, so relief comes sooner where few flows share the wire and each ends soon."""
    for load in (Load(flows=100), SWEEP):
        rate = bench.weir(load, *PREFAULT, clock="seconds")["weir"]["mpps"] * OVERLOAD
        for spare in (0, 1):
            flags = ("--set", f"overflow.workers={spare}", "--set", "workers.idle=sleep", *PREFAULT)
            point = bench.weir(load, *flags, mpps=rate, clock="seconds")
            yield named(str(spare), point, f"{load.flows:,} flows")


@dataclass(frozen=True)
class Experiment:
    measure: Callable[[Bench], Points]
    title: str
    x_title: str
    metric: str = "gbps"

    def chart(self, points: list[Json]) -> Chart:
        if self.measure is latency:
            return self._distribution(points[0])
        chart = Chart(self.title, self.x_title, "Gbit/s")
        for point in points:
            for engine in filter(point.__contains__, NAMES):
                line = point["line"] if engine != "forwarding" else ""
                chart.add(", ".join(filter(None, [NAMES[engine], line])), point["step"], point[engine][self.metric])
        return chart

    def _distribution(self, point: Json) -> Chart:
        chart = Chart(self.title, self.x_title, "microseconds")
        for name, times in {
            "inside weir": point["weir"]["inside_us"],
            "plain forwarding": point["forwarding"]["inside_us"],
            "weir, with the wait in its receive queue": point["weir"]["with_queue_us"],
        }.items():
            for rank, microseconds in times.items():
                chart.add(name, rank, microseconds)
        return chart


EXPERIMENTS = {
    experiment.measure.__name__: experiment
    for experiment in (
        Experiment(headline, "One core, 100,000 flows", "1518-byte frames and the whole rule file, unless marked"),
        Experiment(latency, "Latency at half load, 100,000 flows", "percentile"),
        Experiment(sizes, "Throughput of one core by frame size", "bytes in a data frame"),
        Experiment(flows, "Throughput of one core by flows", "flows open at once"),
        Experiment(rules, "Throughput of one core by rules", "rules"),
        Experiment(matching, "Throughput of one core by matching flows", "flows that raise an alert"),
        Experiment(loss, "Goodput of one core under loss", "segments lost and sent again", "goodput_gbps"),
        Experiment(attack, "Honest goodput of one core under attack", "flows that leave a hole", "goodput_gbps"),
        Experiment(passes, "Throughput of one core by policy passes", "passes; the last is the rules'"),
        Experiment(workers, "Throughput by workers", "workers"),
        Experiment(burst, "Inspected goodput of an overloaded worker", "overflow workers", "goodput_gbps"),
    )
}


def cores_chart(by_size: Chart) -> Chart:
    chart = Chart(f"Cores for {LINK_GBPS} Gbit/s, extrapolated from one", by_size.x_title, "cores")
    for name, points in by_size.series.items():
        for step, gbps in points.items():
            chart.add(name, step, LINK_GBPS / gbps)
    return chart


def describe(point: Json) -> str:
    """A point as one line of progress."""
    weir, plain = point["weir"], point["forwarding"]
    words = [f"{point['step']:>13} {point['line']}".rstrip() + f": {weir['gbps']:.2f} Gbit/s"]
    words.append(f"{weir['mpps']:.2f} Mpps ({weir['payload_mpps']:.2f} with payload)")
    if weir["inside_us"] and plain["inside_us"]:
        slow, baseline = weir["inside_us"]["99"], plain["inside_us"]["99"]
        words.append(f"p99 inside {slow:.1f} us, {slow / baseline:.1f} times forwarding's")
    else:
        words.append(f"{point['ratio_to_forwarding']:.3f} of forwarding")
    if "suricata" in point:
        words.append(f"{weir['gbps'] / point['suricata']['gbps']:.1f} times Suricata")
    if missed := point["counters"].get("capture.kernel_drops"):
        words.append(f"{missed / point['offered']:.2%} of frames missed")
    if limited := point["counters"].get("uninspected.packets"):
        words.append(f"{limited / point['offered']:.1%} of frames MET A LIMIT and were not fully inspected")
    if "cost" in point:
        words.append(f"costs {point['cost']:.1%}")
    return ", ".join([*words, f"{point['inspected']:.1%} of body bytes scanned"])
