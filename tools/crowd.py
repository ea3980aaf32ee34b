#!/usr/bin/env python3
"""Measures weir's resident memory under many established flows, and then under a flood of SYNs."""

import argparse
import array
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from traffic import Conversation, Flag, pcap
from traffic.capture import PCAP_RECORD, START_US

ROOT = Path(__file__).resolve().parent.parent
MIB = 2**20
MAX_MEMORY = 2048 * MIB
FLAT = 1.02  # growth during the second half of the flood
BATCH = 1000
SOURCE_AT, DESTINATION_AT = 28, 32  # the low halves of the addresses, in an Ethernet frame

RULE = 'drop http any any -> any any (file.data; content:"first half"; content:"second half"; sid:900001;)\n'
REQUEST = b"GET /page HTTP/1.1\r\nHost: www.example\r\nUser-Agent: crowd/1.0\r\nAccept: */*\r\n\r\n"
HEAD = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n"
PAGE = b"a page of text. " * 32
LONG_PAGE = PAGE * 40


def visit(talk: Conversation, share: int) -> Conversation:
    """Of each hundred, one stops in mid-body, one behind a hole, and the rest between requests."""
    talk.open().send(REQUEST)
    if share == 0:
        return talk.reply(HEAD % (2 * len(LONG_PAGE)) + LONG_PAGE)
    if share == 1:
        return talk.add(*talk.segments(HEAD % (8 * len(PAGE)) + 8 * PAGE, to_server=False)[1:])
    return talk.reply(HEAD % len(PAGE) + PAGE)


def stamp(frame: bytes) -> bytes:
    """A capture's record. All have one time, so that nothing expires."""
    return PCAP_RECORD.pack(START_US // 10**6, 0, len(frame), len(frame)) + frame


def multiplied(talk: Conversation) -> Iterator[bytes]:
    """Each frame for BATCH pairs of hosts. Their numbers add up to all ones, so no checksum changes."""
    numbers = array.array("H", range(1, BATCH + 1))
    client, server = numbers.tobytes(), array.array("H", (0xFFFF - number for number in numbers)).tobytes()
    for frame in talk.frames:
        record = stamp(frame)
        block, from_client = bytearray(record * BATCH), frame[SOURCE_AT : SOURCE_AT + 2] == bytes(2)
        for at, halves in zip((SOURCE_AT, DESTINATION_AT), (client, server)[:: 1 if from_client else -1], strict=True):
            for byte in (0, 1):
                block[PCAP_RECORD.size + at + byte :: len(record)] = halves[byte::2]
        yield bytes(block)


def batch(network: int, number: int) -> Conversation:
    return Conversation(f"{network}.0.0.0", "203.0.255.255", client_port=1024 + number)


def established(count: int) -> Iterator[bytes]:
    for number in range(count // BATCH):
        yield from multiplied(visit(batch(10, number), number % 100))


def flood(network: int, count: int) -> Iterator[bytes]:
    for number in range(count // BATCH):
        talk = batch(network, number)
        yield from multiplied(talk.add(talk.segment(flags=Flag.SYN)))


@dataclass
class Result:
    resident: list[int]  # the peak so far: with the flows, after half of the flood, and after all of it
    sids: list[int]
    counters: dict[str, Any]


def measure(program: Path, flows: int, syns: int, flags: list[str]) -> Result:
    """One more flow is older than all the others, and holds half of a match throughout the flood."""
    witness = Conversation().open().send(REQUEST)
    opening = witness.frames
    before = witness.reply(HEAD % 1000 + b"first half").frames[len(opening) :]
    after = witness.reply(b"second half").frames[len(opening + before) :]
    crowd = chain(map(stamp, opening), established(flows), map(stamp, before))
    with tempfile.TemporaryDirectory() as name:
        folder, resident = Path(name), []
        (folder / "a.rules").write_text(RULE)
        command = [str(program), "-Q", "-r", "-", "-S", f"{folder}/a.rules", "-l", name, *flags]
        command += ["--set", f"output.counters={folder}/counters.json"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as weir:
            assert weir.stdin
            weir.stdin.write(pcap([]))
            for stage in (crowd, flood(11, syns // 2), flood(12, syns // 2)):
                weir.stdin.writelines(stage)
                peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{weir.pid}/status").read_text())
                resident.append(int(peak[0]) * 1024)
            weir.stdin.writelines(map(stamp, after))
        if weir.returncode:
            raise subprocess.CalledProcessError(weir.returncode, command)
        events = [json.loads(line) for line in (folder / "eve.json").read_bytes().splitlines()]
        sids = [event["alert"]["signature_id"] for event in events if event["event_type"] == "alert"]
        return Result(resident, sids, json.loads((folder / "counters.json").read_text()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "weir")
    parser.add_argument("--flows", type=int, default=1_000_000)
    parser.add_argument("--syns", type=int, default=10_000_000)
    parser.add_argument("flags", nargs="*", help="more of weir's options, after --")
    arguments = parser.parse_args()
    result = measure(arguments.program, arguments.flows, arguments.syns, arguments.flags)
    for stage, size in zip(
        ("established flows", "half of the flood", "all of the flood"), result.resident, strict=True
    ):
        print(f"{stage}: {size / MIB:.0f} MiB")
    for name in ("flow.opened", "flow.evicted", "flow.no_room", "stream.forgotten_bytes", "uninspected.packets"):
        print(f"{name}: {result.counters[name]:,}")
    caught = 900001 in result.sids
    print(f"the match that spanned the flood was {'caught' if caught else 'MISSED'}")
    return 0 if caught and result.resident[2] <= min(MAX_MEMORY, FLAT * result.resident[1]) else 1


if __name__ == "__main__":
    sys.exit(main())
