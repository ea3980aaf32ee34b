"""Suricata as a peer: on one thread with Hyperscan, inspecting whole streams and bodies as weir does."""

import fcntl
import os
import termios
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import count
from pathlib import Path

from measure import ROOT
from measure.process import Process
from measure.rules import count_canaries
from traffic.capture import PCAP_RECORD, START_US, pcap

CONFIGURATION = ROOT / "configs" / "suricata-peer.yaml"
ADDRESS_ENDS = (28, 32)  # the last two bytes of each IPv4 address in a frame
PIPE_BYTES = 1 << 20
STEP_US = 100  # slow enough for closed flows to time out, as they would on a wire


def command(program: str, rules: Path, folder: Path) -> list[object]:
    return [program, "-c", CONFIGURATION, "-S", rules, "-l", folder]


class Suricata(ExitStack):
    """Loads its rules once, and then reads one endless capture from a pipe."""

    def __init__(self, program: str, rules: Path, folder: Path) -> None:
        super().__init__()
        folder.mkdir()
        self.folder = folder
        self.words = [*command(program, rules, folder), "-k", "none", "--runmode", "single", "--simulate-ips"]
        self.laps, self.clock = count(), count(START_US, STEP_US)

    @cached_property
    def process(self) -> Process:
        reading, writing = os.pipe()
        fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        process = self.enter_context(Process([*self.words, "-r", "/dev/stdin"], self.folder / "suricata.out", reading))
        os.close(reading)
        self.pipe = self.enter_context(open(writing, "wb"))  # noqa: SIM115
        self.pipe.write(pcap([]))
        return process

    def _lap(self, frames: Sequence[bytes]) -> bytes:
        """With new addresses, as in weir-bench."""
        lap = next(self.laps)
        parts: list[bytes | bytearray] = []
        for frame in map(bytearray, frames):
            for end in ADDRESS_ENDS:
                frame[end : end + 2] = (int.from_bytes(frame[end : end + 2]) ^ lap).to_bytes(2)
            parts += [PCAP_RECORD.pack(*divmod(next(self.clock), 10**6), len(frame), len(frame)), frame]
        return b"".join(parts)

    def _feed(self, frames: Sequence[bytes], laps: int) -> tuple[float, int]:
        process = self.process
        self.pipe.write(b"".join(self._lap(frames) for _ in range(laps)))
        self.pipe.flush()
        process.wait_until(lambda: not any(fcntl.ioctl(self.pipe, termios.FIONREAD, bytes(4))))
        return process.cpu_seconds(), count_canaries(self.folder)

    def inspect(self, frames: Sequence[bytes], laps: int) -> tuple[float, int]:
        """CPU seconds and the canary's alerts, after a lap that warms it up."""
        before, after = self._feed(frames, 1), self._feed(frames, laps)
        return after[0] - before[0], after[1] - before[1]
