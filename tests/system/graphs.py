"""Runs weir with a policy graph."""

from collections.abc import Iterable
from pathlib import Path

from conftest import Run, Weir, check_balance
from traffic import Record, pcap


def graph(*nodes: str, initial: str = "{id: 1}") -> str:
    """The entries begin at line 4."""
    return f"policy:\n  initial: [{initial}]\n  nodes:\n" + "".join(f"    - {node}\n" for node in nodes)


def through(weir: Weir, policy: str | Path, frames: Iterable[bytes | Record], *flags: str, inline: bool = True) -> Run:
    config = policy if isinstance(policy, Path) else weir.file("policy.yaml", policy)
    arguments = ["-c", config, "-r", weir.file("capture.pcap", pcap(frames)), "--init-errors-fatal"]
    arguments += ["--set", "output.counters=counters.json", *flags]
    run = weir.command(*arguments, *(["-Q", "-w", "forwarded.pcap"] if inline else []))
    check_balance(run.counters)
    return run


def verdicts(run: Run) -> list[tuple[int, int, str]]:
    """Node, sid and action of each alert, sorted."""
    return sorted((e["policy_node"], e["alert"]["signature_id"], e["alert"]["action"]) for e in run.alerts)


def has_passed(run: Run, data: bytes) -> bool:
    return any(data in frame for frame in run.forwarded)
