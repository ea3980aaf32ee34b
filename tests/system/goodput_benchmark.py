"""Goodput under 1% loss, through weir and through the kernel's bridge: pytest -s tests/system/goodput_benchmark.py"""

from statistics import median

from lab import Lab
from lossy import RULES, LossyPath, bridge

PAGES, ROUNDS, MIN_KEPT = 10, 3, 0.8
# With no bottleneck, the bridge would be as fast as memory, and the figure would say nothing of TCP.
BOTTLENECK = ("tbf", "rate", "100mbit", "burst", "32kb", "latency", "20ms")


def goodput(program, folder, through_weir):
    with Lab(program, folder) as lab:
        path = LossyPath(lab)
        path.switch.run("tc", "qdisc", "add", "dev", "w0", "root", *BOTTLENECK)
        if through_weir:
            lab.weir(path.middle, RULES, "-i", "m0", "-i", "m1")
        else:
            bridge(path.middle, "m0", "m1")
        return median(path.download(PAGES) for _ in range(ROUNDS))


def test_goodput(program, tmp_path):
    plain, inspected = (goodput(program, tmp_path, through_weir) for through_weir in (False, True))
    print(f"\nbridge {plain / 1e6:.1f} Mbit/s, weir {inspected / 1e6:.1f} Mbit/s: {inspected / plain:.0%}")
    assert inspected >= MIN_KEPT * plain
