"""One weir signs what it has inspected, and the next takes nothing else on trust."""

import socket
import subprocess
from random import Random

import pytest

from conftest import need
from lab import CLIENT, PAGES, SERVER, Lab, request, wait_until
from traffic import Conversation, Flag, Record, ethernet, udp

RULE = 'drop ip any any -> any any (content:"attack"; sid:1;)\n'
KEY, OTHER_KEY = "7 " + "5a" * 32, "8 " + "c3" * 32
HEAD = "policy:\n  initial: [{id: 1}]\n  nodes:\n"
SIGNER = (
    HEAD + "  - {id: 1, rules: default, match: 2, mismatch: 2}\n"
    "  - {id: 2, token: {sign: keys, mtu: 1540}, match: out, mismatch: out}\n"
)
VERIFIER = (
    HEAD + "  - {id: 1, token: {verify: keys}, match: out, mismatch: 2}\n"
    "  - {id: 2, rules: default, match: out, mismatch: out}\n"
)
OPTION = slice(34, 74)  # of an IPv4 frame


def configure(weir, graph, keys):
    weir.file("keys", keys).chmod(0o600)
    return ["-c", str(weir.file("policy.yaml", graph))]


def signed(weir, frames, keys=KEY):
    """By a weir that has no rule, so the test can tell what the next one lets through."""
    return weir("", frames, *configure(weir, SIGNER, keys), "-S", "/dev/null", inline=True).forwarded


def verify(weir, frames, keys=KEY):
    return weir(RULE, frames, *configure(weir, VERIFIER, keys), "-k", "none", inline=True)


@pytest.mark.parametrize("ends", [("10.0.0.1", "10.0.0.2"), ("2001:db8::1", "2001:db8::2")])
@pytest.mark.parametrize("vlans", [(), (5,)])
def test_signed_packets_skip_the_rules_and_arrive_as_they_were_sent(weir, ends, vlans):
    packets = Conversation(*ends).open().send(b"an attack").reply(Random(1).randbytes(9000), 1440).close().packets
    frames = [ethernet(packet, vlans=vlans) for packet in [*packets, udp(b"attack", *ends)]]
    on_the_way = signed(weir, frames)
    assert sorted(len(frame) - 40 for frame in on_the_way) == sorted(map(len, frames))
    unaware = weir(RULE.replace("drop", "alert"), on_the_way)
    assert unaware.sids == [1, 1] and unaware.counters["flow.opened"] == 2
    run = weir(
        RULE, on_the_way, *configure(weir, VERIFIER, f"\ufeff# new\r\n{OTHER_KEY}\r\n{KEY.upper()}"), inline=True
    )
    assert sorted(run.forwarded) == sorted(frames) and run.counters["policy.token.verified"] == len(frames)


def test_no_changed_bit_of_the_token_or_of_what_it_covers_is_trusted(weir):
    frame = signed(weir, [ethernet(udp(b"an attack"))])[0]
    covered = [*range(26, 34), *range(OPTION.start + 4, OPTION.stop + 4), *range(82, 85)]
    run = verify(weir, [frame[:at] + bytes([frame[at] ^ 1]) + frame[at + 1 :] for at in covered])
    assert run.forwarded == [] and run.counters["policy.token.verified"] == 0


def test_missing_moved_stale_and_foreign_tokens_are_inspected(weir):
    plain = [ethernet(udp(word, sport=port)) for port, word in enumerate([b"picnic"] + [b"attack"] * 4, 1000)]
    harmless, _, moved, _, stale = signed(weir, plain)
    moved = moved[: OPTION.start] + harmless[OPTION] + moved[OPTION.stop :]
    foreign = signed(weir, plain, OTHER_KEY)[3]
    run = verify(weir, [harmless, plain[1], moved, foreign, Record(stale, pause=7)])
    assert run.forwarded == plain[:1] and run.sids == [1] * 4
    assert [run.counters[f"policy.token.{kind}"] for kind in ("missing", "forged", "unknown_key", "stale")] == [1] * 4


@pytest.mark.parametrize("unsigned", range(1, 8))
@pytest.mark.parametrize("pause", [0, 900])
def test_mixing_signed_and_unsigned_segments_hides_no_match(weir, unsigned, pause):
    talk = Conversation(server_port=9).open()
    plain = talk.add(*talk.segments(b"an attack", [4, 2])).frames
    frames = signed(weir, plain)
    for place in range(3):
        if unsigned >> place & 1:
            frames[3 + place] = Record(plain[3 + place], pause)
    assert not set(plain) <= set(verify(weir, frames).forwarded)


def test_a_connection_goes_on_when_its_segment_is_resent_with_a_token(weir):
    plain = Conversation(server_port=9).open().send(b"a picnic today", 5).close().frames
    frames = signed(weir, plain)
    run = verify(weir, [*frames[:4], plain[4], *frames[4:]])
    assert run.forwarded == plain and run.counters["policy.token.mixed"] == 1


def test_a_connection_whose_segments_will_have_no_room_is_inspected_whole(weir):
    talk = Conversation(server_port=9)
    mss = {"options": b"\x02\x04" + (1461).to_bytes(2)}
    talk.add(talk.segment(flags=Flag.SYN, **mss), talk.segment(to_server=False, flags=Flag.SYN | Flag.ACK, **mss))
    plain = talk.acknowledge(to_server=True).send(b"x" * 1466, [5, 1461]).send(b"an attack", 5).frames
    frames = signed(weir, plain)
    assert [at for at, frame in enumerate(frames) if frame == plain[at]] == [0, 1, 4]
    run = verify(weir, frames)
    assert run.forwarded == plain[:-2] and run.sids == [1]


@pytest.mark.parametrize(
    ("keys", "mode", "expected"),
    [
        (KEY[:-1], 0o600, "keys:1: expected a number, and then a key of 64"),
        (KEY[2:] + " 7", 0o600, "keys:1: expected a number"),
        (f"{KEY}\n{KEY}", 0o600, "keys:2: an earlier key has the same number"),
        ("# none", 0o600, "holds no key"),
        (KEY, 0o644, "is open to every user"),
    ],
)
def test_a_bad_file_of_keys_is_named_and_not_quoted(weir, keys, mode, expected):
    flags = configure(weir, VERIFIER, keys)
    (weir.folder / "keys").chmod(mode)
    output = weir.command("-T", "-S", "/dev/null", *flags, status=1).output
    assert expected in output and "5a5a" not in output


def test_two_weirs_in_a_row(program, tmp_path, weir):
    """The near one leaves the client's packets to the far one, which inspects both ways."""
    signer = (
        HEAD + "  - {id: 1, rules: default, match: 2, mismatch: 2}\n"
        f'  - {{id: 2, filter: "src host {SERVER}", match: 3, mismatch: out}}\n'
        "  - {id: 3, token: {sign: keys, mtu: 1540}, match: out, mismatch: out}\n"
    )
    verifier = VERIFIER.replace("[{id: 1}]", f'[{{filter: "src host {SERVER}", id: 1}}, {{id: out}}]')
    with Lab(program, tmp_path) as lab:
        client, near, far, server = (lab.namespace(role) for role in ("client", "near", "far", "server"))
        lab.cable(client, "c0", near, "n0")
        lab.cable(near, "n1", far, "f0", mtu=1540)
        lab.cable(far, "f1", server, "s0")
        client.host("c0", CLIENT)
        server.host("s0", SERVER)
        lab.serve(server)
        first = lab.weir(far, RULE, "-i", "f0", "-i", "f1", *configure(weir, signer, KEY), name="first")
        flags = ["-c", str(weir.file("verifier.yaml", verifier))]
        second = lab.weir(near, RULE, "-i", "n0", "-i", "n1", *flags, name="second")

        def download():
            connection = lab.enter_context(client.connect())
            connection.sendall(request("/big"))
            with connection.makefile("rb") as answer:
                while answer.readline().strip():
                    pass
                assert answer.read(len(PAGES["/big"])) == PAGES["/big"]

        download()
        assert first.ask("counters")["funnel.scanned"] >= len(PAGES["/big"]) // 1460
        assert second.ask("counters")["funnel.scanned"] == 0

        weir.file("keys", f"{OTHER_KEY}\n{KEY}")
        told = second.weirctl("reload") + first.weirctl("reload") + first.weirctl("policy", "show")
        assert told.count("changed: the keys of node") == 2 and "5a5a" not in told + first.output
        download()
        assert second.ask("counters")["funnel.scanned"] == 0

        forged = signed(weir, [ethernet(udp(b"attack", SERVER, CLIENT))], "8 " + "00" * 32)[0]
        with far.entered(), socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as intruder:
            intruder.sendto(forged, ("f0", 0))
        wait_until(lambda: second.alerts, "the forged packet")
        assert second.alerts[0]["alert"]["action"] == "blocked" and second.ask("counters")["policy.token.forged"] == 1


def test_the_token_is_the_gmac_that_the_manual_describes(weir):
    need("openssl")
    frame = signed(weir, [ethernet(udp(b"a picnic" * 9))])[0]
    token, transport = frame[OPTION][4:], frame[OPTION.stop :]
    covered = token[:8] + bytes([4, 17]) + frame[26:34].ljust(32, b"\0") + transport[:6] + bytes(2) + transport[8:]
    options = ["-macopt", f"hexkey:{KEY[2:]}", "-macopt", f"hexiv:{token[8:20].hex()}", "-cipher", "AES-256-GCM"]
    tag = subprocess.run(
        ["openssl", "mac", "-binary", *options, "GMAC"], input=covered, capture_output=True, check=True
    )
    assert token[:4] == (7).to_bytes(4) and token[20:] == tag.stdout
