"""Runs the built weir, named by $WEIR, on rules and frames that a test makes."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from traffic import Record, pcap, read_pcap

ROOT = Path(__file__).resolve().parents[2]
TIMEOUT_S = 120


@dataclass
class Run:
    status: int
    output: str  # standard output and standard error together
    folder: Path  # where the logs are

    @property
    def events(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (self.folder / "eve.json").read_bytes().splitlines()]

    @property
    def alerts(self) -> list[dict[str, Any]]:
        return [event for event in self.events if event["event_type"] == "alert"]

    @property
    def sids(self) -> list[int]:
        """One for each alert, sorted."""
        return sorted(event["alert"]["signature_id"] for event in self.alerts)

    @property
    def counters(self) -> dict[str, Any]:
        return json.loads((self.folder / "counters.json").read_bytes())

    @property
    def forwarded(self) -> list[bytes]:
        return read_pcap((self.folder / "forwarded.pcap").read_bytes())


def check_balance(counters: dict[str, Any]) -> None:
    """Every frame was forwarded or dropped, and its buffer came back."""
    dropped = sum(count for name, count in counters.items() if name.startswith("drop."))
    assert counters["decoder.pkts"] == counters["worker.forwarded"] + dropped
    assert counters["worker.held"] == counters["port.frames_leaked"] == 0


def need(tool: str) -> None:
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")


class Weir:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program = program
        self.folder = folder
        self.runs = 0

    def file(self, name: str, content: str | bytes) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def command(self, *arguments: str | Path, status: int | None = 0, stdin: bytes = b"") -> Run:
        """Runs weir in a new folder. The exit status must be `status`, unless that is None."""
        self.runs += 1
        folder = self.folder / f"run{self.runs}"
        folder.mkdir()
        counting = ["--set", "output.counters=counters.json"] if "-r" in arguments else []
        done = subprocess.run(
            [self.program, *counting, *arguments],
            cwd=folder,
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=TIMEOUT_S,
            check=False,
        )
        run = Run(done.returncode, done.stdout.decode(errors="replace"), folder)
        assert run.status >= 0 and "Sanitizer" not in run.output and "runtime error" not in run.output, run.output
        assert status is None or run.status == status, run.output
        if counting and (run.status == 0 or (folder / "counters.json").exists()):
            check_balance(run.counters)
        return run

    def __call__(
        self,
        rules: str | bytes,
        frames: Iterable[bytes | Record] | bytes,
        *flags: str | Path,
        inline: bool = False,
        strict: bool = True,
        status: int | None = 0,
    ) -> Run:
        """Inspects Ethernet frames, or the bytes of a whole capture file. With `strict`, every rule must load."""
        capture = self.file("capture.pcap", frames if isinstance(frames, bytes) else pcap(frames))
        arguments = ["-r", capture, "-S", self.file("test.rules", rules), "-l", ".", *flags]
        if inline:
            arguments += ["-Q", "-w", "forwarded.pcap"]
        if strict:
            arguments.append("--init-errors-fatal")
        return self.command(*arguments, status=status)


@pytest.fixture(scope="session")
def program() -> Path:
    path = Path(os.environ.get("WEIR", ROOT / "build" / "weir")).resolve()
    if not path.is_file():
        pytest.exit(f"{path} is missing: build it, or set WEIR", returncode=1)
    return path


@pytest.fixture
def weir(program: Path, tmp_path: Path) -> Weir:
    return Weir(program, tmp_path)
