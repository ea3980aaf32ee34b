#!/usr/bin/env python3
"""Checks that a capture gives the same alerts when cut into shuffled tiny segments, or into reversed fragments."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from traffic.recut import CUTTERS, recut

ROOT = Path(__file__).resolve().parent.parent
# These speak of one packet, or count packets.
PER_PACKET = re.compile(
    r"\b(tcp-pkt|no_stream|no_frag)\b|[(;]\s*(dsize|flags|tcp\.flags|seq|ack|id|fragbits|fragoffset|stream_size"
    r"|detection_filter|ip_proto|tcp\.hdr|ipv4\.hdr)\s*[:;]"
)

Alert = tuple[int, tuple[str, ...]]


def alerts(program: Path, rules: Path, capture: bytes, flags: list[str]) -> set[Alert]:
    """Which rules fired on which pairs of ends."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(program), "-r", "-", "-S", str(rules), "-l", folder, "--set", "output.rule=yes", *flags]
        subprocess.run(command, input=capture, capture_output=True, check=True)
        events = [json.loads(line) for line in Path(folder, "eve.json").read_bytes().splitlines()]
    return {
        (event["alert"]["signature_id"], tuple(sorted(end_of(event, side) for side in ("src", "dest"))))
        for event in events
        if event["event_type"] == "alert" and not PER_PACKET.search(event["alert"]["rule"])
    }


def end_of(event: dict[str, object], side: str) -> str:
    return f"{event[f'{side}_ip']}#{event.get(f'{side}_port', 0)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "weir")
    parser.add_argument("--seed", type=int, default=1, help="for the sizes and order of the pieces")
    parser.add_argument("rules", type=Path)
    parser.add_argument("capture", type=Path, help="a little-endian pcap file of Ethernet frames")
    parser.add_argument("flags", nargs="*", help="more of weir's options, after --")
    arguments = parser.parse_args()
    capture = arguments.capture.read_bytes()
    expected, same = alerts(arguments.program, arguments.rules, capture, arguments.flags), True
    for name, cutter in CUTTERS.items():
        found = alerts(arguments.program, arguments.rules, recut(capture, cutter, arguments.seed), arguments.flags)
        print(f"{name}: {len(expected - found)} missing and {len(found - expected)} extra of {len(expected)}")
        for sid, ends in sorted(expected ^ found):
            print("  missing" if (sid, ends) in expected else "  extra", sid, *ends)
        same &= found == expected
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
