"""What generated conversations say, and where their body text comes from."""

import gzip
import re
from collections import defaultdict
from collections.abc import Iterator
from http.client import HTTPException, HTTPResponse
from io import BytesIO
from pathlib import Path
from random import Random
from socket import IPPROTO_TCP
from typing import Any
from zlib import error as InflateError

from traffic.capture import read_pcap
from traffic.conversation import split

CANARY = b"weir-canary"
HOST = b"www.example.com"
AGENT = b"Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
TEXT_TYPES = re.compile("text/|javascript|json|xml")

CHANGE_CIPHER, HANDSHAKE, APPLICATION_DATA = 20, 22, 23
CLIENT_HELLO, SERVER_HELLO = 1, 2
TLS_1_2, TLS_1_3, AES_128_GCM = b"\x03\x03", b"\x03\x04", b"\x13\x01"
SERVER_NAME, SUPPORTED_VERSIONS = b"\x00\x00", b"\x00\x2b"
RECORD_BYTES, RECORD_HEADER_BYTES = 16384, 5


def request(path: bytes, host: bytes = HOST, agent: bytes = AGENT) -> bytes:
    return b"GET %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: %s\r\nAccept: */*\r\n\r\n" % (path, host, agent)


def response(kind: bytes, size: int) -> bytes:
    return b"HTTP/1.1 200 OK\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n" % (kind, size)


def _vector(data: bytes, width: int = 2) -> bytes:
    return len(data).to_bytes(width) + data


def _record(kind: int, data: bytes) -> bytes:
    return bytes([kind]) + TLS_1_2 + _vector(data)


def _hello(kind: int, chance: Random, choices: bytes, extensions: bytes) -> bytes:
    body = TLS_1_2 + chance.randbytes(32) + _vector(b"", 1) + choices + _vector(extensions)
    return _record(HANDSHAKE, bytes([kind]) + _vector(body, 3))


def tls_exchange(chance: Random, size: int) -> tuple[bytes, bytes]:
    """A client's hello, and about `size` bytes from a TLS 1.3 server (RFC 8446), with noise for ciphertext."""
    name = SERVER_NAME + _vector(_vector(b"\0" + _vector(HOST)))
    offer = name + SUPPORTED_VERSIONS + _vector(_vector(TLS_1_3, 1))
    question = _hello(CLIENT_HELLO, chance, _vector(AES_128_GCM) + _vector(b"\0", 1), offer)
    answer = _hello(SERVER_HELLO, chance, AES_128_GCM + b"\0", SUPPORTED_VERSIONS + _vector(TLS_1_3))
    answer += _record(CHANGE_CIPHER, b"\1")
    for piece in split(chance.randbytes(size - len(answer)), RECORD_BYTES):
        answer += _record(APPLICATION_DATA, piece[RECORD_HEADER_BYTES:])
    return question, answer


def _streams(frames: list[bytes]) -> Iterator[bytes]:
    """Each direction of TCP over untagged IPv4, by sequence number. Enough for text, and no more than that."""
    streams: dict[bytes, dict[int, bytes]] = defaultdict(dict)
    for frame in frames:
        if frame[12:15] == b"\x08\x00\x45" and frame[23:24] == bytes([IPPROTO_TCP]):
            segment = frame[34 : 14 + int.from_bytes(frame[16:18])]
            if payload := segment[(int.from_bytes(segment[12:13]) >> 4) * 4 :]:
                streams[frame[26:38]][int.from_bytes(segment[4:8])] = payload
    return (b"".join(pieces[seq] for seq in sorted(pieces)) for pieces in streams.values())


class _Replay(BytesIO):
    """Stands in for the socket of one response after another."""

    def makefile(self, _mode: str) -> BytesIO:
        return self

    def close(self) -> None:
        """The next response reads on."""


def _text_bodies(stream: bytes) -> Iterator[bytes]:
    replay: Any = _Replay(stream)
    try:
        while stream.startswith(b"HTTP/1.", replay.tell()):
            message = HTTPResponse(replay)
            message.begin()
            body = message.read()
            encoding = message.getheader("Content-Encoding")
            if TEXT_TYPES.search(message.getheader("Content-Type", "")) and encoding in (None, "gzip"):
                yield gzip.decompress(body) if encoding else body
    except (HTTPException, gzip.BadGzipFile, EOFError, InflateError):
        return  # the capture missed part of this stream


def read_text(path: Path) -> bytes:
    """The textual HTTP bodies of a .pcap file, inflated; the Markdown of a folder; or any other file as it is."""
    if path.is_dir():
        text = b"".join(page.read_bytes() for page in sorted(path.glob("*.md")))
    elif path.suffix == ".pcap":
        text = b"".join(body for stream in _streams(read_pcap(path.read_bytes())) for body in _text_bodies(stream))
    else:
        text = path.read_bytes()
    if not text:
        raise ValueError(f"{path} holds no text for bodies")
    return text
