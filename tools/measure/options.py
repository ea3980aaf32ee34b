"""Command-line options that the benchmark tools share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import fields
from pathlib import Path

from measure import ROOT
from measure.rules import find_triggers, read_rules
from traffic.load import IMIX, MAX_FRAME, MIN_FRAME, PAYLOADS, Generator, Load
from traffic.payloads import read_text


def count(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError("must be at least 1")
    return int(text)


def percent(text: str) -> float:
    if not 0 <= float(text) <= 100:
        raise ArgumentTypeError("must be from 0 to 100")
    return float(text) / 100


def frame_size(text: str) -> int:
    if text.lower() == "imix":
        return IMIX
    if not MIN_FRAME <= int(text) <= MAX_FRAME:
        raise ArgumentTypeError(f"must be from {MIN_FRAME} to {MAX_FRAME}, or imix")
    return int(text)


def add_inputs(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--build", type=Path, default=ROOT / "build", metavar="DIR", help="where weir and weir-bench are")
    add("--rules", type=Path, default=ROOT / "configs" / "demo.rules", metavar="FILE", help="default: the demo's")
    add("--text", type=Path, default=ROOT / "docs", metavar="FILE", help="body text, or a .pcap of web traffic")


def add_load(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("traffic").add_argument
    add("--flows", type=count, help="open at once (%(default)s)")
    add("--generations", type=count, help="conversations in a row in each flow's place (%(default)s)")
    add("--size", type=frame_size, help="of data frames, from 64 to 1518, or imix (%(default)s)")
    add("--segments", type=count, help="in each answer (%(default)s)")
    add("--payload", choices=PAYLOADS)
    add("--matching", type=percent, metavar="PERCENT", help="of conversations, which match one of --rules")
    add("--loss", type=percent, metavar="PERCENT", help="of the answers' segments, which arrive late")
    add("--distance", type=count, help="segments that overtake a lost one (%(default)s)")
    add("--attack", type=percent, metavar="PERCENT", help="of conversations, which leave a hole for ever")
    add("--seed", type=int)
    parser.set_defaults(**vars(Load()))


def generator_of(arguments: Namespace) -> Generator:
    load = Load(**{field.name: getattr(arguments, field.name) for field in fields(Load)})
    triggers = find_triggers(arguments.build / "weir", read_rules(arguments.rules)) if load.matching else []
    return Generator(load, read_text(arguments.text), triggers)
