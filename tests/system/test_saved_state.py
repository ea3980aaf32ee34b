"""One capture continues another through the state file, as one process continues another."""

import os
import struct
from collections.abc import Callable
from pathlib import Path

import pytest

from blocking import FORBIDDEN, HARMLESS, RESPONSE, RULE, visit
from conftest import Run, Weir
from traffic import CLIENT6, SERVER6, Conversation, ethernet, udp

AT_VERSION, AT_TIME = 8, 16


@pytest.fixture
def path(weir: Weir) -> Path:
    return weir.folder / "saved"


def run_part(weir: Weir, rules: str, frames: list[bytes], *flags: str) -> Run:
    state = ("--set", "state.captures=yes", "--set", f"state.file={weir.folder / 'saved'}")
    return weir(rules, frames, *state, *flags, inline=True)


def assert_any_cut_changes_nothing(
    weir: Weir, rules: str, frames: list[bytes], *later_flags: str, flags: tuple[str, ...] = ()
) -> Run:
    whole = weir(rules, frames, *flags, inline=True)
    for cut in range(1, len(frames)):
        (weir.folder / "saved").unlink(missing_ok=True)
        first = run_part(weir, rules, frames[:cut], *flags)
        second = run_part(weir, rules, frames[cut:], *flags, *later_flags)
        assert sorted(first.sids + second.sids) == whole.sids, cut
        assert first.forwarded + second.forwarded == whole.forwarded, cut
    return whole


def test_a_request_is_blocked_wherever_it_is_cut(weir: Weir) -> None:
    talk = Conversation().open().send(HARMLESS).reply(RESPONSE).send(FORBIDDEN, [2, 9, 20]).reply(RESPONSE).close()
    assert assert_any_cut_changes_nothing(weir, RULE, talk.frames).sids == [1]


PASS_FRIENDS = """
pass tcp any any <> any any (content:"friend"; sid:1;)
drop tcp any any <> any any (content:"secret"; sid:2;)
"""
FRIENDLY = Conversation().open().send(b"friend").reply(b"ok").send(b"secret").close().frames


def test_a_passed_flow_stays_passed(weir: Weir) -> None:
    assert assert_any_cut_changes_nothing(weir, PASS_FRIENDS, FRIENDLY).forwarded == FRIENDLY


def test_both_verdicts_hold_under_a_policy_graph(weir: Weir) -> None:
    node = "{id: 300, rules: default, match: out, mismatch: out}"
    graph = ("-c", str(weir.file("graph.yaml", f"policy: {{initial: [{{id: 300}}], nodes: [{node}]}}")))
    assert assert_any_cut_changes_nothing(weir, RULE, visit(FORBIDDEN).frames[:7], flags=graph).sids == [1]
    assert assert_any_cut_changes_nothing(weir, PASS_FRIENDS, FRIENDLY, flags=graph).forwarded == FRIENDLY


def test_flows_find_their_worker_when_there_are_more(weir: Weir) -> None:
    frames = visit(FORBIDDEN, client=CLIENT6, server=SERVER6).frames[:6]
    assert assert_any_cut_changes_nothing(weir, RULE, frames, "--workers", "3").sids == [1]


def test_direction_flowbits_flowints_and_raw_bytes_carry_over(weir: Weir) -> None:
    rules = """
    alert tcp any any -> any any (flow:to_server; content:"login"; flowbits:set,in; flowint:tries,+,1; sid:1;)
    drop tcp any any -> any any (flow:to_client; flowbits:isset,in; flowint:tries,==,1; content:"secret"; sid:2;)
    """
    talk = Conversation(client_port=80, server_port=50000).open().send(b"login", [2]).reply(b"a secret", [5]).close()
    assert assert_any_cut_changes_nothing(weir, rules, talk.frames).sids == [1, 2]


def test_thresholds_and_xbits_carry_over(weir: Weir) -> None:
    rules = """
    drop udp any any -> any any (content:"knock"; detection_filter:track by_src, count 2, seconds 60; sid:1;)
    alert udp any any -> any any (content:"mark"; xbits:set,seen,track ip_src; sid:2;)
    alert udp any any -> any any (content:"again"; xbits:isset,seen,track ip_src; sid:3;)
    """
    words = [b"knock", b"mark", b"knock", b"again", b"knock"]
    frames = [ethernet(udp(word, sport=2000 + n)) for n, word in enumerate(words)]
    assert assert_any_cut_changes_nothing(weir, rules, frames).sids == [1, 2, 3]


def patched(at: int, form: str, change: int) -> Callable[[bytes], bytes]:
    def patch(saved: bytes) -> bytes:
        [value] = struct.unpack_from(form, saved, at)
        return saved[:at] + struct.pack(form, value + change) + saved[at + struct.calcsize(form) :]

    return patch


FLAWS = {
    "it is damaged": lambda saved: saved[:-1],
    "it is not weir's saved state": lambda saved: b"",
    "it has version 2": patched(AT_VERSION, "<I", 1),
    "past state.max-age": patched(AT_TIME, "<Q", -3600 * 10**6),
    "lies in the future": patched(AT_TIME, "<Q", 3600 * 10**6),
}


@pytest.mark.parametrize("message", FLAWS)
def test_a_damaged_or_stale_file_is_named_and_ignored(weir: Weir, path: Path, message: str) -> None:
    frames = visit(HARMLESS).frames
    run_part(weir, RULE, frames[:4])
    assert os.stat(path).st_mode & 0o777 == 0o600
    path.write_bytes(FLAWS[message](path.read_bytes()))
    run = run_part(weir, RULE, frames[4:])
    assert f"ignoring {path}: " in run.output and message in run.output
    assert run.counters["flow.restored"] == 0 and run.forwarded == frames[4:]
