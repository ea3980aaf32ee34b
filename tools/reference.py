"""Writes the manual's references for settings, counters, event types and keywords from the tables that weir prints."""

import argparse
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
ORIGIN = "`python3 tools/reference.py build/weir` writes this page from the tables in the code."
KEYWORDS_FOLLOW = "prints the rest of this page.\n\n"

SETTINGS_HEAD = f"""# Settings

Give a setting in the YAML file of `-c`, where dots are levels, or as `--set KEY=VALUE`. A size may end in `kb`, `mb` or
`gb`. In a key, `_` may stand for `-`. The range or the choices follow each meaning in brackets.
[Security](security.md#limits) says what happens to traffic that meets a limit.

{ORIGIN}

| Setting | Default | Meaning |
|---|---|---|
"""

COUNTERS_HEAD = f"""# Counters

`weirctl counters` shows these, and so does the file that `output.counters` names. A unit that ends in "now" marks a
level; the others only grow. For Prometheus, `flow.opened` is `weir_flow_opened_total`, a level has no `_total`, and
drops are `weir_drop_total{{reason="..."}}`. Where a row says that `uninspected` applies, the traffic met a
[limit](security.md#limits). `decoder.event.*`, and the `stream.*` counters whose unit is "events", count
[only on request](packet-events.md).

{ORIGIN}

| Counter | Unit | Meaning |
|---|---|---|
"""

EVENT_TYPES_HEAD = f"""# Event types and options

[Events](events.md) says how to turn these on. An option's default holds in the logs of `output.eve-logs` and of a
`suricata.yaml`; the next column gives the main log's where that differs. A rule names a protocol's event as
`app-layer-event:dns.z_flag_set`, and an `anomaly` event logs it.

{ORIGIN}

"""


def rows(weir: Path, flag: str, pattern: str) -> Iterator[tuple[str, str, str]]:
    """Each is two lines: a name with a detail, and then the meaning."""
    lines = subprocess.run([weir, flag], check=True, capture_output=True, text=True).stdout.splitlines()
    for head, meaning in zip(lines[::2], lines[1::2], strict=True):
        found = re.fullmatch(pattern, head)
        if not found:
            raise ValueError(f"{flag} printed {head!r}")
        yield found[1], found[2], meaning.strip().replace("|", "\\|")


def pages(weir: Path) -> dict[Path, str]:
    settings = (
        f"| `{key}` | {f'`{preset}`' if preset else ''} | {meaning} |\n"
        for key, preset, meaning in rows(weir, "--list-settings", r"(\S+) = (.*)")
    )
    counters = (
        f"| `{name}` | {unit} | {meaning} |\n"
        for name, unit, meaning in rows(weir, "--list-counters", r"(\S+) \((.*)\)")
    )
    keywords = subprocess.run([weir, "--list-keywords"], check=True, capture_output=True, text=True).stdout
    events = subprocess.run([weir, "--list-events"], check=True, capture_output=True, text=True).stdout
    prose = (DOCS / "compatibility.md").read_text().partition(KEYWORDS_FOLLOW)[0]
    return {
        DOCS / "compatibility.md": prose + KEYWORDS_FOLLOW + keywords,
        DOCS / "settings.md": SETTINGS_HEAD + "".join(sorted(settings)),
        DOCS / "event-types.md": EVENT_TYPES_HEAD + events,
        DOCS / "counters.md": COUNTERS_HEAD + "".join(sorted(counters)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weir", type=Path)
    for path, text in pages(parser.parse_args().weir.resolve()).items():
        path.write_text(text)


if __name__ == "__main__":
    main()
