"""Seeded load for benchmarks: many TCP conversations at once, each a request and its answer."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from random import Random

from traffic.capture import pcap
from traffic.conversation import Conversation, split
from traffic.links import ethernet
from traffic.packets import Flag
from traffic.payloads import CANARY, request, response, tls_exchange

# Frame sizes count the 4 bytes of the frame check sequence, as in RFC 2544. Captures leave those out.
MIN_FRAME, MAX_FRAME, CHECK_BYTES, HEADER_BYTES = 64, 1518, 4, 54
IMIX = 0
IMIX_SIZES = [64] * 7 + [594] * 4 + [1518]
PAYLOADS = ("text", "binary", "tls")

MIN_ANSWER_BYTES = 256
ACKNOWLEDGED_BYTES = 2 * 1460  # a receiver answers every second full segment (RFC 5681, 4.2)
WINDOW_SCALE = struct.pack("BBB", 3, 3, 7)
FLAGS_OFFSET = 33  # of TCP, in an IPv4 packet
CANARY_EVERY = 100
PORTS_FIRST, PORTS = 10000, 50000


@dataclass(frozen=True)
class Load:
    flows: int = 1000  # open at once
    generations: int = 1  # conversations that follow each other in each flow's place
    size: int = MAX_FRAME  # of data frames, or IMIX
    segments: int = 8  # in an answer; more where they would hold too little
    payload: str = "text"
    matching: float = 0  # share of conversations whose request is a trigger
    loss: float = 0  # chance that a segment of an answer is lost before the sensor
    distance: int = 3  # segments that overtake a lost one before it is sent again
    attack: float = 0  # share of conversations that send only segments behind a hole, which they never fill
    seed: int = 1


@dataclass
class Tally:
    """What a sensor that inspects everything must count."""

    frames: int = 0
    frames_with_payload: int = 0
    bytes: int = 0
    conversations: int = 0
    body_bytes: int = 0
    canaries: int = 0  # bodies that end with CANARY
    triggers: int = 0


def is_chosen(number: int, share: float) -> bool:
    """Spreads a share evenly over consecutive numbers, so that small loads have it too."""
    return int((number + 1) * share) > int(number * share)


@dataclass
class Generator:
    load: Load
    text: bytes
    triggers: Sequence[bytes] = ()
    tally: Tally = field(default_factory=Tally)

    def __post_init__(self) -> None:
        if self.load.matching and (not self.triggers or self.load.payload == "tls"):
            raise ValueError("matching flows need cleartext, and a rule that an HTTP request can match")
        self.chance = Random(self.load.seed)
        self.losses = Random(f"losses {self.load.seed}")  # apart, so that loss changes nothing else

    def capture(self) -> bytes:
        """Frames are a microsecond apart, so that no flow times out however many there are."""
        return pcap(self.frames(), step_us=1)

    def frames(self) -> Iterator[bytes]:
        """The flows take turns, a frame each, so no frame finds its flow still in the cache."""
        for _ in range(self.load.generations):
            talks = [self._conversation() for _ in range(self.load.flows)]
            for turn in zip_longest(*talks):
                for packet in filter(None, turn):
                    frame = ethernet(packet)
                    self.tally.frames += 1
                    self.tally.frames_with_payload += bool(packet[FLAGS_OFFSET] & Flag.PSH.value)
                    self.tally.bytes += max(len(frame), MIN_FRAME - CHECK_BYTES)
                    yield frame.ljust(MIN_FRAME - CHECK_BYTES, b"\0")

    def _sizes(self, segments: int, total: int) -> list[int]:
        """Of at least so many payloads, which hold at least `total` bytes."""
        sizes: list[int] = []
        while len(sizes) < segments or total > 0:
            sizes.append((self.load.size or self.chance.choice(IMIX_SIZES)) - CHECK_BYTES - HEADER_BYTES)
            total -= sizes[-1]
        return sizes

    def _body(self, size: int) -> bytes:
        if self.load.payload == "binary":
            return self.chance.randbytes(size)
        start = self.chance.randrange(len(self.text))
        body = self.text[start : start + size]
        while len(body) < size:
            body += self.text[: size - len(body)]
        return body

    def _http_exchange(self, number: int, size: int) -> tuple[bytes, bytes]:
        question = request(b"/pages/%d" % self.chance.getrandbits(24))
        if is_chosen(number, self.load.matching):
            question = self.triggers[self.tally.triggers % len(self.triggers)]
            self.tally.triggers += 1
        kind = b"text/html" if self.load.payload == "text" else b"application/octet-stream"
        body = self._body(size - len(response(kind, size)))
        if number % CANARY_EVERY == 0:
            body = body[: -len(CANARY)] + CANARY
            self.tally.canaries += 1
        self.tally.body_bytes += len(body)
        return question, response(kind, len(body)) + body

    def _arrival_order(self, count: int) -> list[int]:
        delay = self.load.distance + 0.5
        places = [index + (delay if self.losses.random() < self.load.loss else 0) for index in range(count)]
        return sorted(range(count), key=places.__getitem__)

    def _answer(self, talk: Conversation, pieces: list[bytes], order: list[int]) -> None:
        """The client acknowledges only what it has without a hole."""
        acknowledged = talk.server_seq
        segments = [talk.segment(piece, to_server=False, flags=Flag.PSH | Flag.ACK) for piece in pieces]
        arrived, whole, unanswered = set(), 0, 0
        for index in order:
            talk.add(segments[index])
            arrived.add(index)
            while whole in arrived:
                acknowledged += len(pieces[whole])
                whole += 1
            unanswered += len(pieces[index])
            if unanswered >= ACKNOWLEDGED_BYTES or index == order[-1]:
                talk.add(talk.segment(ack=acknowledged))
                unanswered = 0

    def _open(self, number: int) -> Conversation:
        """The client's port and second byte alone tell flows apart: weir-bench changes the last two bytes."""
        byte = self.chance.randbytes(4)
        talk = Conversation(
            client=f"10.{number // PORTS % 256}.{byte[0]}.{byte[1]}",
            server=f"198.18.{byte[2]}.{byte[3]}",
            client_port=PORTS_FIRST + number % PORTS,
            server_port=443 if self.load.payload == "tls" else 80,
            client_seq=self.chance.getrandbits(32),
            server_seq=self.chance.getrandbits(32),
        )
        syn = talk.segment(flags=Flag.SYN, options=WINDOW_SCALE)
        syn_ack = talk.segment(to_server=False, flags=Flag.SYN | Flag.ACK, options=WINDOW_SCALE)
        return talk.add(syn, syn_ack, talk.segment())

    def _conversation(self) -> list[bytes]:
        number = self.tally.conversations
        self.tally.conversations += 1
        talk = self._open(number)
        sizes = self._sizes(self.load.segments, MIN_ANSWER_BYTES)
        if is_chosen(number, self.load.attack):
            self._answer(talk, split(self._body(sum(sizes) + 1), [1, *sizes]), list(range(1, len(sizes) + 1)))
            return talk.packets
        if self.load.payload == "tls":
            question, answer = tls_exchange(self.chance, sum(sizes))
        else:
            question, answer = self._http_exchange(number, sum(sizes))
        talk.add(*talk.segments(question, self._sizes(1, len(question))))
        pieces = split(answer, sizes)
        self._answer(talk, pieces, self._arrival_order(len(pieces)))
        return talk.close().packets
