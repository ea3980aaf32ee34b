"""Programs that run beside a measurement."""

import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from measure import Failure

PATIENCE_S, STOP_S, POLL_S = 600, 30, 0.02
LAST_WORDS = 1000


class Process:
    def __init__(self, words: Sequence[object], log: Path, stdin: int = subprocess.DEVNULL) -> None:
        self.log = log
        with log.open("w") as output:
            self.child = subprocess.Popen(list(map(str, words)), stdin=stdin, stdout=output, stderr=output)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Asks first, so that the program writes its counters."""
        self.child.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(STOP_S)
        self.child.kill()
        self.child.wait()

    @property
    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def cpu_seconds(self) -> float:
        # What clock_getcpuclockid(3) gives on Linux. Python does not have that call.
        return time.clock_gettime(~self.child.pid << 3 | 2)

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while True:
            has_ended = self.child.poll() is not None
            if condition():
                return
            if has_ended or time.monotonic() > deadline:
                what = "ended early" if has_ended else "took too long"
                raise Failure(f"{self.log.stem} {what}; its last words were:\n{self.output[-LAST_WORDS:]}")
            time.sleep(POLL_S)
