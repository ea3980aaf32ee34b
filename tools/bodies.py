#!/usr/bin/env python3
"""Stops many flows in mid-body, in the middle of a drop rule's match, and then sends each its rest."""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crowd import BATCH, MIB, REQUEST, ROOT, batch, multiplied
from traffic import Conversation, pcap

MARKER = b"a-marker-in-two-halves"
RULE = f'drop http any any -> any any (file.data; content:"{MARKER.decode()}"; sid:900001;)\n'
BYTES_BEFORE = 4096
WORDS = [b"<p>", b"river", b"</p>\n", b"water", b"over", b"the", b"low", b"dam", b"mill", b"pond", b"fish", b"ladder"]


def halves(is_gzip: bool, ending: bytes) -> tuple[bytes, bytes]:
    """A response, cut after the first half of the marker."""
    first = b" ".join(random.Random(1).choices(WORDS, k=BYTES_BEFORE))[:BYTES_BEFORE] + MARKER[: len(MARKER) // 2]
    rest, coding = ending + b"</html>", b""
    if is_gzip:
        packer, coding = zlib.compressobj(wbits=31), b"Content-Encoding: gzip\r\n"
        first = packer.compress(first) + packer.flush(zlib.Z_SYNC_FLUSH)
        rest = packer.compress(rest) + packer.flush()
    return b"HTTP/1.1 200 OK\r\n%sContent-Length: %d\r\n\r\n%s" % (coding, len(first + rest), first), rest


def records(flows: int, first: bytes, rest: bytes) -> Iterator[bytes]:
    talks: list[Conversation] = [batch(10, number).open().send(REQUEST) for number in range(flows // BATCH)]
    for talk in talks:
        yield from multiplied(talk.reply(first))
    for talk in talks:
        talk.packets.clear()
        yield from multiplied(talk.add(*talk.segments(rest, to_server=False)))


@dataclass
class Result:
    counters: dict[str, Any]

    @property
    def stopped(self) -> int:
        return int(self.counters["drop.rule"])

    @property
    def other_drops(self) -> int:
        return int(self.counters["decoder.pkts"] - self.counters["worker.forwarded"]) - self.stopped


def measure(program: Path, flows: int, is_gzip: bool, is_marked: bool, flags: list[str]) -> Result:
    ending = MARKER[len(MARKER) // 2 :] if is_marked else b"harmless"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.rules").write_text(RULE)
        command = [str(program), "-Q", "-r", "-", "-S", f"{folder}/a.rules", "-l", folder, *flags]
        command += ["--set", f"output.counters={folder}/counters.json"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as weir:
            assert weir.stdin
            weir.stdin.write(pcap([]))
            weir.stdin.writelines(records(flows, *halves(is_gzip, ending)))
        if weir.returncode:
            raise subprocess.CalledProcessError(weir.returncode, command)
        return Result(json.loads(Path(folder, "counters.json").read_text()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "weir")
    parser.add_argument("--flows", type=int, default=100_000, help=f"a multiple of {BATCH}")
    parser.add_argument("flags", nargs="*", help="more of weir's options, after --")
    arguments = parser.parse_args()
    holds = True
    for coding in ("plain", "gzip"):
        for kind in ("marked", "harmless"):
            result = measure(arguments.program, arguments.flows, coding == "gzip", kind == "marked", arguments.flags)
            limits = result.counters["uninspected.packets"]
            drops = f"{result.stopped:,} stopped by the rule, {result.other_drops:,} other drops"
            print(f"{coding}, {kind}: {drops}, {limits:,} limits met")
            holds &= (result.stopped, result.other_drops, limits) == (arguments.flows * (kind == "marked"), 0, 0)
    print(f"peak resident memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / MIB:.0f} MiB")
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
