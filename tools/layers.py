"""Checks that includes point one way: each folder of src/ uses only those before it, and no files form a cycle."""

import argparse
import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# A flow holds its stream, so stream/ comes first, though a packet meets its flow first.
LAYERS = (
    "base",
    "decode",
    "port",
    "stream",
    "flow",
    "protocol",
    "mspm",
    "datasets",
    "keywords",
    "rules",
    "compile",
    "prefilter",
    "detect",
    "verdict",
    "output",
    "offload",
    "pipeline",
    "policy",
    "explain",
    "worker",
    "views",
    "control",
    "bench",
    "plan",
    "weirctl",
)
# Tables of counters, settings and limits are gathered from every folder, and hold no code.
INCLUDE = re.compile(r'^#include "([^"]+\.h)"', re.MULTILINE)


def faults(source: Path) -> list[str]:
    found = []
    uses: dict[str, set[str]] = {}  # x.c and x.h count as one
    for path in sorted(source.glob("*/**/*.[ch]")):
        name = path.relative_to(source)
        if name.parts[0] not in LAYERS:
            found.append(f"{name}: its folder is in no layer; add it to {Path(__file__).name}")
            continue
        allowed = LAYERS[: LAYERS.index(name.parts[0]) + 1]
        module = str(name.with_suffix(""))
        for header in INCLUDE.findall(path.read_text()):
            if header.partition("/")[0] not in allowed:
                found.append(f"{name}: includes {header}, of a later layer")
            uses.setdefault(module, set()).update({header.removesuffix(".h")} - {module})
    while True:
        try:
            TopologicalSorter(uses).prepare()
            break
        except CycleError as error:
            cycle = error.args[1][::-1]
            found.append("these include one another: " + " -> ".join(cycle))
            uses[cycle[0]].remove(cycle[1])
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", type=Path, default=Path(__file__).resolve().parents[1] / "src")
    found = faults(parser.parse_args().source)
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
