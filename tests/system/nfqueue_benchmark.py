"""A download through a router, with each sensor on queue 0: RULES=FILE pytest -s tests/system/nfqueue_benchmark.py"""

import os
import shutil
import time
from pathlib import Path
from statistics import median

import pytest

from conftest import ROOT
from lab import PAGES, SERVER, Lab, Namespace
from router import build_router
from traffic.payloads import read_text

RULES = Path(os.environ.get("RULES", ROOT / "configs" / "demo.rules")).resolve()
PAGE_BYTES, ROUNDS, COMPILE_S = 200_000_000, 3, 300


def start_suricata(lab: Lab, router: Namespace) -> None:
    log = lab.folder / "suricata.log"
    words = ("suricata", "-c", ROOT / "configs" / "suricata-peer.yaml", "-S", RULES, "-l", lab.folder)
    with log.open("w") as output:
        process = lab.spawn(router, *words, "-q", "0", "--runmode", "workers", stdout=output, stderr=output)
    deadline = time.monotonic() + COMPILE_S
    while "Engine started" not in log.read_text(errors="replace"):
        assert process.poll() is None and time.monotonic() < deadline, log.read_text(errors="replace")[-1000:]
        time.sleep(0.1)


@pytest.mark.parametrize("sensor", ["none", "weir", "weir without GSO", "Suricata"])
def test_throughput(program: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, sensor: str) -> None:
    if sensor == "Suricata" and not shutil.which("suricata"):
        pytest.skip("suricata is not installed")
    text = read_text(ROOT / "docs")
    monkeypatch.setitem(PAGES, "/huge", (text * (PAGE_BYTES // len(text) + 1))[:PAGE_BYTES])
    with Lab(program, tmp_path) as lab:
        net = build_router(lab)
        lab.serve(net.server)
        if sensor != "none":
            net.firewall("FORWARD", "-j", "NFQUEUE")
        if sensor == "Suricata":
            start_suricata(lab, net.router)
        elif sensor != "none":
            gso = f"nfq.gso={sensor == 'weir'}"
            lab.weir(net.router, RULES.read_text(errors="replace"), "-q", "0", "--set", gso, strict=False)
        curl = (
            "curl",
            "-sS",
            "--noproxy",
            "*",
            "-o",
            "/dev/null",
            "-w",
            "%{size_download} %{time_total} %{time_starttransfer}",
        )
        runs = [list(map(float, net.client.run(*curl, f"http://{SERVER}/huge").split())) for _ in range(ROUNDS)]
    assert all(size == PAGE_BYTES for size, _, _ in runs)
    print(f"\n{sensor}: {median(size * 8e-9 / (end - start) for size, end, start in runs):.2f} Gbit/s")
