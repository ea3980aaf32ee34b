"""The longest gap on the wire in 20 upgrades: pytest -s tests/system/upgrade_benchmark.py"""

from pathlib import Path

import pytest

from lab import Lab
from upgrades import DRIVERS, build_wire, upgrade_under_traffic

UPGRADES, MAX_GAP_S = 20, 0.1


@pytest.mark.parametrize("driver", DRIVERS)
def test_gap(program: Path, tmp_path: Path, driver: str) -> None:
    with Lab(program, tmp_path) as lab:
        pings = upgrade_under_traffic(build_wire(lab, driver), UPGRADES)
    lost = pings.steps - len(pings.arrivals)
    print(f"\n{driver}: longest gap {pings.longest_gap_s * 1000:.0f} ms; {lost} of {pings.steps} pings lost")
    assert pings.longest_gap_s <= MAX_GAP_S
