#!/usr/bin/env python3
"""Makes feeds of random domains, addresses and hashes, and measures what they add to a start, and replacing one."""

import argparse
import base64
import os
import subprocess
import time
from collections.abc import Iterable
from ipaddress import IPv4Address
from pathlib import Path
from random import Random

from measure.process import Process
from traffic import pcap

ROOT = Path(__file__).resolve().parent.parent
RULES = """\
drop dns any any -> any any (dns.query; dataset:isset,domains,{domains}; sid:9000001;)
drop tls any any -> any any (tls.sni; dataset:isset,domains; sid:9000002;)
drop http any any -> any any (http.host; dataset:isset,domains; sid:9000004;)
drop ip any any -> any any (ip.dst; dataset:isset,addresses,type ipv4,load addresses.txt{sizes}; sid:9000005;)
drop http any any -> any any (filesha256:hashes.txt; sid:9000006;)
"""


def write(path: Path, lines: Iterable[str]) -> None:
    with path.open("w") as file:
        file.writelines(f"{line}\n" for line in lines)


def make(folder: Path, count: int, base_rules: str) -> None:
    """Suricata has no type for domains, so it gets them as strings, which match no subdomain."""
    chance = Random(1)
    write(folder / "domains.txt", (f"{chance.randbytes(8).hex()}.example" for _ in range(count)))
    with (folder / "domains.txt").open("rb") as names:
        write(folder / "domains.base64", (base64.b64encode(name.strip()).decode() for name in names))
    write(folder / "addresses.txt", (str(IPv4Address(chance.getrandbits(32))) for _ in range(count)))
    write(folder / "hashes.txt", (chance.randbytes(32).hex() for _ in range(count)))
    sizes = f",memcap 3gb,hashsize {count}"
    (folder / "base.rules").write_text(base_rules)
    (folder / "weir.rules").write_text(base_rules + RULES.format(domains="type domain,load domains.txt", sizes=""))
    strings = "type string,load domains.base64" + sizes
    (folder / "suricata.rules").write_text(base_rules + RULES.format(domains=strings, sizes=sizes))
    (folder / "empty.pcap").write_bytes(pcap([bytes(60)]))  # Suricata refuses a capture with no frame


def start(name: str, words: list[str | Path], folder: Path) -> None:
    for rules in ("base.rules", f"{name}.rules"):
        began = time.monotonic()
        line = [*words, "-S", folder / rules, "-r", folder / "empty.pcap", "-l", folder]
        child = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        seconds, megabytes = time.monotonic() - began, usage.ru_maxrss * 1024 / 1e6
        print(f"{name}, {rules}: {seconds:.1f} s, {megabytes:.0f} MB, status {child.returncode}")


def replace(weir: Path, folder: Path) -> None:
    """The port is one of DPDK's virtual ones, so no interface is touched."""
    words = [weir, "-i", "net_ring0", "-S", folder / "weir.rules", "-l", folder, "--set", "workers.idle=sleep"]
    ask: list[str | Path] = [weir.with_name("weirctl"), "-s", folder / "weir.sock"]
    with Process(words, folder / "weir.log") as process:
        process.wait_until(lambda: "ready:" in process.output)
        for name in ("domains", "addresses", "hashes.txt"):
            began = time.monotonic()
            subprocess.run([*ask, "dataset", "reload", name], check=True, stdout=subprocess.DEVNULL)
            print(f"weir, replacing {name}: {time.monotonic() - began:.2f} s", flush=True)
        subprocess.run([*ask, "status"], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the feeds and rules go")
    parser.add_argument("--rules", type=Path, required=True, help="the rules to add the feeds to")
    parser.add_argument(
        "--count", type=int, default=1_000_000, choices=range(1, 10_000_001), metavar="N", help="entries in each"
    )
    parser.add_argument("--weir", type=Path, default=ROOT / "build/weir")
    parser.add_argument("--suricata", type=Path)
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    folder.mkdir(exist_ok=True)
    make(folder, arguments.count, arguments.rules.read_text())
    start("weir", [arguments.weir], folder)
    replace(arguments.weir, folder)
    if arguments.suricata:
        limits = [
            f"--set=datasets.limits.{name}={2 * arguments.count}" for name in ("single-hashsize", "total-hashsizes")
        ]
        config = ["-c", str(ROOT / "configs/suricata-peer.yaml"), "--runmode", "single"]
        start("suricata", [arguments.suricata, *config, *limits], folder)


if __name__ == "__main__":
    main()
