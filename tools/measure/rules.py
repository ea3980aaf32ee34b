"""Rule sets of any size from a real one, and requests that match its rules."""

import json
import re
import tempfile
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from random import Random
from string import ascii_lowercase
from urllib.parse import quote_from_bytes

from measure import Failure, Json, execute
from traffic import Conversation, pcap
from traffic.payloads import AGENT, CANARY, HOST, request

CANARY_SID = 1_999_999_999
CANARY_RULE = (
    'alert http any any -> any any (msg:"The end of a body was inspected"; flow:established,to_client; '
    f'file_data; content:"{CANARY.decode()}"; sid:{CANARY_SID};)'
)
MUTANTS_FIRST_SID = 1_000_000_000
MIN_MUTABLE_BYTES = 4
TRIGGERS_TRIED = 2000

RULE = re.compile(r"\s*(alert|drop|reject|block|pass)\s.*\)\s*$")
CONTENT = re.compile(r'\bcontent:\s*"((?:[^"\\]|\\.)+)"')
SID = re.compile(r"\bsid:\s*\d+")
# Their alerts depend on other packets, so one request cannot be relied on to raise them.
STATEFUL = re.compile(r"threshold|detection_filter|isset|noalert")


def read_rules(path: Path) -> list[str]:
    text = path.read_bytes().removeprefix(b"\xef\xbb\xbf").decode("latin-1")
    rules = [line.strip() for line in re.sub(r"\\\r?\n", "", text).split("\n") if RULE.match(line)]
    if not rules:
        raise Failure(f"{path} holds no rules")
    return rules


def write_rules(path: Path, rules: list[str]) -> Path:
    """Adds the canary's rule, which also makes sure that bodies are inspected."""
    path.write_text("\n".join([*rules, CANARY_RULE, ""]), "latin-1")
    return path


def content_bytes(content: str) -> bytes:
    parts = content.split("|")
    return b"".join(
        bytes.fromhex("".join(part.split())) if at % 2 else re.sub(r"\\(.)", r"\1", part).encode("latin-1")
        for at, part in enumerate(parts)
    )


def _fast_pattern(rule: str) -> re.Match[str] | None:
    contents = list(CONTENT.finditer(rule))
    hinted = [content for content in contents if content.end() <= rule.find("fast_pattern")]
    return hinted[-1] if hinted else max(contents, key=lambda content: len(content_bytes(content[1])), default=None)


def _mutants(rules: list[str], chance: Random) -> Iterator[str]:
    """Rules whose fast patterns keep their length and three quarters of their bytes, where that makes them new."""
    found = [(rule, content, content_bytes(content[1])) for rule in rules if (content := _fast_pattern(rule))]
    seen = {pattern.lower() for _, _, pattern in found}
    mutable = [entry for entry in found if len(entry[2]) >= MIN_MUTABLE_BYTES]
    for sid, (rule, content, original) in enumerate(cycle(mutable), MUTANTS_FIRST_SID):
        pattern, changes = bytearray(original), 0
        while changes < len(pattern) // 4 or bytes(pattern.lower()) in seen:
            pattern[chance.randrange(len(pattern))] = ord(chance.choice(ascii_lowercase))
            changes += 1
        seen.add(bytes(pattern.lower()))
        yield SID.sub(f"sid:{sid}", f"{rule[: content.start(1)]}|{pattern.hex(' ')}|{rule[content.end(1) :]}")
    raise Failure("no rule has a content to make more rules from")


def resized(rules: list[str], count: int, seed: int = 1) -> list[str]:
    """A random part of the rules, or all of them and mutants. Each size holds the smaller ones."""
    chance = Random(seed)
    shuffled = chance.sample(rules, len(rules))
    mutants = _mutants(shuffled, chance)
    return shuffled[:count] + [next(mutants) for _ in range(count - len(rules))]


def _guess_request(rule: str) -> bytes:
    """Puts all of a rule's contents into the one part of a request that it names."""
    contents = b"".join(content_bytes(content) for content in CONTENT.findall(rule)).removeprefix(b"GET")
    line = contents.translate(None, b"\r\n")
    if re.search("http.user_agent", rule):
        return request(b"/", HOST, line)
    if re.search("http.host", rule):
        return request(b"/", line, AGENT)
    return request(b"/" + quote_from_bytes(contents.removeprefix(b"/"), "/?&=.:;,+$@!*'()").encode())


def find_triggers(weir: Path, rules: list[str]) -> list[bytes]:
    """Requests that raise an alert. They are guessed from the rules, and weir says which of them do."""
    fitting = [rule for rule in rules if "http" in rule and "content" in rule and not STATEFUL.search(rule)]
    chosen = Random(1).sample(fitting, min(len(fitting), TRIGGERS_TRIED))
    guesses = dict(enumerate(map(_guess_request, chosen), 10000))
    talks = [Conversation(client_port=port).open().send(guess) for port, guess in guesses.items()]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "guesses.pcap").write_bytes(pcap(frame for talk in talks for frame in talk.frames))
        stateless = write_rules(folder / "guessed.rules", chosen)
        execute(weir, "-r", folder / "guesses.pcap", "-S", stateless, "-l", folder)
        ports = {event["src_port"] for event in read_alerts(folder)}
    return [guess for port, guess in guesses.items() if port in ports]


def read_alerts(folder: Path) -> list[Json]:
    whole_lines = (folder / "eve.json").read_bytes().split(b"\n")[:-1]
    return [event for event in map(json.loads, whole_lines) if event["event_type"] == "alert"]


def count_canaries(folder: Path) -> int:
    """Flows, since an engine may report the same bytes more than once."""
    alerts = [event for event in read_alerts(folder) if event["alert"]["signature_id"] == CANARY_SID]
    return len({(event["src_ip"], event["dest_ip"], event["dest_port"]) for event in alerts})
