"""The parts of tools/generate.py, tools/bench.py and tools/pktgen.py. docs/benchmarking.md describes them."""

import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
GIGABITS_A_BYTE = 8e-9

Json = dict[str, Any]


class Failure(Exception):
    """Something that the user can mend, in words."""


def execute(*words: object) -> str:
    done = subprocess.run([str(word) for word in words], capture_output=True, errors="replace", check=False)
    if done.returncode:
        raise Failure(f"{words[0]} failed: {done.stderr.strip() or done.returncode}")
    return done.stdout


def run_main(main: Callable[[], int]) -> None:
    """SIGTERM unwinds as Ctrl-C does, so that no program or namespace is left behind."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("interrupted")
    except (Failure, OSError, ValueError) as error:
        sys.exit(f"{Path(sys.argv[0]).name}: {error}")
