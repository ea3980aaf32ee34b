"""Makes seeds and dictionaries from the project's own tests and source, and runs libFuzzer on them."""

import argparse
import os
import re
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from traffic import CLIENT6, SERVER6, Conversation, LinkType, ethernet, fragments, icmp, links, tcp, tunnels, udp

ROOT = Path(__file__).resolve().parent.parent
RULES = sorted((ROOT / "tests" / "fuzz" / "rules").glob("*.rules"))
MAX_SEED_BYTES = 4096
HANG_S = 30
STAT_USER_TIME = 11  # among the fields of proc(5) that follow the name

# These follow tests/fuzz/script.h, and enum link_type.
MARK = b"\xf5\xf5"
SAY, TRICKLE, CONNECT, LOSE, FINISH, WAIT, SEGMENT, SKIP = range(0, 16, 2)
ENGINES = 4
LINKS = [
    LinkType.ETHERNET, LinkType.LOOPBACK, LinkType.RAW, LinkType.COOKED, LinkType.COOKED2, LinkType.PPP,
    LinkType.CISCO_HDLC,
]  # fmt: skip


@dataclass(frozen=True)
class Target:
    entry: str  # in tests/fuzz/main.c
    sources: str  # patterns, from the root, of the files whose strings make its dictionary
    protocols: str = ""  # whose unit tests give it seeds


TARGETS = {
    "packets": Target("packets", "tests/fuzz/rules/*"),
    "streams": Target("conversation", "tests/fuzz/rules/*"),
    "web": Target("conversation", "src/protocol/http/*.c", "http http2"),
    "text": Target(
        "conversation",
        "src/protocol/mail/*.c src/protocol/ftp/*.c src/protocol/sip.c",
        "smtp pop3 imap ftp ftp-data telnet sip",
    ),
    "secure": Target("conversation", "src/protocol/ssh.c src/protocol/quic/*.c", "tls quic ssh rdp"),
    "binary": Target("conversation", "src/protocol/named.c src/protocol/smb/*.c"),  # every other protocol
    "rules": Target("rules", "src/rules/*.c src/keywords/*.c src/protocol/**/*.c"),
    "config": Target("config", "src/**/settings.def src/control/config*.c"),
}

CONFIGS = [
    "uninspected: drop\nmemory: 64mb\nflow:\n  vlan: yes\n  timeout: {new: 5}\nrule-files: [a.rules, 'b*.rules']\n",
    '%YAML 1.1\n---\nvars:\n  address-groups:\n    HOME_NET: [10.0.0.0/8, "!10.1.0.0/16"]\n'
    "  port-groups:\n    WEB: &web 80\noutputs:\n  - fast: {enabled: *web}\nsensor-name: !tag |\n  text\n",
]


def script(steps: Iterable[bytes], engine: int = 0) -> bytes:
    return bytes([engine % ENGINES]) + b"".join(MARK + step for step in steps)


def connect(port: int, *, over_udp: bool = False) -> bytes:
    return bytes([CONNECT, over_udp]) + port.to_bytes(2)


def packet_seeds() -> Iterator[bytes]:
    wrappers = [
        tunnels.ip_in_ip, tunnels.ip_in_ipv6, tunnels.gre, tunnels.gre_ethernet, tunnels.gre_ppp, tunnels.erspan1,
        tunnels.erspan2, tunnels.erspan3, tunnels.vxlan, tunnels.geneve, tunnels.teredo,
    ]  # fmt: skip
    packets = [
        tcp(b"one  two DENY", options=b"\x02\x04\x00\x10\x03\x03\x07"),
        tcp(b"SWAP", CLIENT6, SERVER6, extensions=[0, 43, 60]),
        udp(b"hop\x01\x00 123"),
        icmp(udp(b"quoted"), kind=3),
        icmp(b"echo", CLIENT6, SERVER6),
    ]
    for engine, packet in enumerate(packets):
        for number, link in enumerate(LINKS):
            yield script([bytes([number]) + links.frame(link, packet)], engine)
        for shim in (links.mpls, links.pppoe, links.vn_tag, links.nsh, links.snap):
            yield script([b"\0" + shim(packet)], engine)
        for outer in (packet, *(wrap(packet) for wrap in wrappers)):
            yield script([b"\0" + ethernet(outer, vlans=[7])], engine)
            yield script((b"\0" + ethernet(piece) for piece in reversed(fragments(outer, 24))), engine)
        yield script((b"\0" + ethernet(tunnels.gre(piece)) for piece in fragments(packet, 16)), engine)
    yield script(b"\0" + frame for frame in Conversation().open().send(b"one  two", 3).reply(b"DROP").close().frames)


def stream_seeds() -> Iterator[bytes]:
    """Each rule's contents, early, late and twice; as they are, and in a body."""
    heads = [b"", b"POST / HTTP/1.1\r\nContent-Length: 99\r\n\r\n"]
    for number, rule in enumerate(rule_seeds()):
        text = b" ".join(re.findall(rb'content:!?"([^"]*)"', rule))
        early, resent = (bytes([SEGMENT, 0, 0, ahead, 0]) + text for ahead in (5, 250))
        steps = [connect(80), bytes([SAY]) + heads[number % 2], early, bytes([TRICKLE]) + b"fill " + text, resent]
        steps += [bytes([SAY + 1]) + b"HTTP/1.1 200 OK\r\n\r\n" + text, bytes([LOSE, 0, 9]), bytes([SKIP, 3])]
        if text:
            yield script([*steps, bytes([FINISH]), bytes([WAIT, 99]), connect(80)], number // 2)


def file_transfer_seed() -> bytes:
    control = [b"220 FTP\r\n", b"USER a\r\n", b"331 \r\n", b"EPSV\r\n", b"229 (|||2000|)\r\n", b"RETR a.exe\r\n"]
    turns = [bytes([SAY + (number + 1) % 2]) + line for number, line in enumerate(control)]
    return script([connect(21), *turns, connect(2000), bytes([SAY + 1]) + b"zq e", bytes([FINISH + 1])])


def rule_seeds() -> Iterator[bytes]:
    yield from (line for path in RULES for line in path.read_bytes().splitlines(keepends=True)[1:])
    yield b"ipvar A [10.0.0.0/8,!10.1.0.0/16]\nportvar P [80,90:99]\nalert tcp $A $P -> !$A any \\\n(sid:1;)\n"
    yield b"config classification: a,b,1\nalert http (classtype:a; sid:1;)\nblock (gid:1; sid:1; enable;)\n"


def target_of(protocol: str) -> str:
    return next((name for name, target in TARGETS.items() if protocol in target.protocols.split()), "binary")


def write_seeds(build: Path, folder: Path) -> None:
    """Fills a folder for each target. The protocols' unit tests, in `build`, write out their own conversations."""
    seeds = {name: list[bytes]() for name in TARGETS}
    seeds["packets"] += packet_seeds()
    seeds["streams"] += stream_seeds()
    seeds["text"].append(file_transfer_seed())
    seeds["rules"] += rule_seeds()
    seeds["config"] += map(str.encode, CONFIGS)
    recorded = folder / "recorded"
    recorded.mkdir(parents=True, exist_ok=True)
    for source in (ROOT / "tests" / "protocol").glob("*_test.c"):
        program = build / "tests" / f"protocol_{source.name.removesuffix('_test.c')}"
        subprocess.run([program], env=os.environ | {"WEIR_SEED_FOLDER": str(recorded)}, check=True, capture_output=True)
    for path in sorted(recorded.iterdir()):
        seeds[target_of(path.name.partition(".")[0])].append(path.read_bytes()[:MAX_SEED_BYTES])
    for name, inputs in seeds.items():
        (folder / name).mkdir(exist_ok=True)
        for number, seed in enumerate(dict.fromkeys(inputs)):
            (folder / name / f"seed{number}").write_bytes(seed)


def dictionary(target: Target) -> str:
    text = b"".join(path.read_bytes() for pattern in target.sources.split() for path in ROOT.glob(pattern))
    words = {MARK, b"\r\n", *re.findall(rb'"([^"\\\s]{2,32})"', text)}
    return "".join('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in sorted(words))


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[STAT_USER_TIME:][:2]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def stop_after(fuzzer: subprocess.Popen[bytes], seconds: int) -> int:
    """libFuzzer's own limit counts the wall clock, which overstates the work done on a busy machine."""
    while fuzzer.poll() is None and cpu_seconds(fuzzer.pid) < seconds:
        time.sleep(1)
    fuzzer.send_signal(signal.SIGUSR1)  # it ends after the present input
    return fuzzer.wait()


def fuzz(name: str, program: Path, folder: Path, seconds: int) -> bool:
    """The corpus, the log and any finding stay in `folder`."""
    words, log = folder / f"{name}.dict", folder / f"{name}.log"
    words.write_text(dictionary(TARGETS[name]))
    command = [str(program), f"-dict={words}", f"-max_len={MAX_SEED_BYTES}"]
    command += [f"-timeout={HANG_S}", f"-artifact_prefix={folder / name}-", "-print_final_stats=1", str(folder / name)]
    command.append("-close_fd_mask=2")  # weir's own messages; a sanitizer's report still gets through
    started, used = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    with log.open("wb") as output:
        environment = os.environ | {"WEIR_FUZZ": TARGETS[name].entry, "UBSAN_OPTIONS": "print_stacktrace=1"}
        status = stop_after(subprocess.Popen(command, env=environment, stderr=output), seconds)
    cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(used[:2])
    runs = re.search(rb"number_of_executed_units: (\d+)", log.read_bytes())
    figures = f"{time.monotonic() - started:.0f} s, {cpu_s:.0f} s of CPU, {int(runs[1]) if runs else 0:,} inputs"
    print(f"{name}: {figures}; {f'FAILED, see {log}' if status else 'no finding'}", flush=True)
    return not status


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/fuzz", description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="of CPU time for each target")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"default: {' '.join(TARGETS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"no such target: {' '.join(sorted(unknown))}")
    program, folder = ROOT / "build-fuzz" / "tests" / "fuzz" / "fuzz", ROOT / "build-fuzz" / "corpus"
    if not (folder / "config").exists():
        write_seeds(ROOT / "build", folder)
    passed = [fuzz(name, program, folder, arguments.seconds) for name in arguments.targets or TARGETS]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
