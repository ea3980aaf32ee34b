"""An inline weir whose far ends the test holds, to send it frames and see which come through."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from lab import PATIENCE_S, Lab, Sensor, wait_until
from traffic import ethernet, udp

ETH_P_ALL, SOL_PACKET, PACKET_IGNORE_OUTGOING, SO_RCVBUFFORCE = 3, 263, 23, 33
FLAGS = ("-i", "m0", "-i", "m1", "--set", "flow.capacity=4096")
LAST = ethernet(udp(b"nothing follows", src="192.0.2.200", dst="192.0.2.201"))


class Wire:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.outside, self.middle = lab.namespace("outside"), lab.namespace("middle")
        lab.cable(self.outside, "c0", self.middle, "m0")
        lab.cable(self.outside, "s0", self.middle, "m1")
        self.near, self.far = self.raw("c0"), self.raw("s0")

    def raw(self, interface: str) -> socket.socket:
        with self.outside.entered():
            raw = self.lab.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0))
        raw.setsockopt(SOL_PACKET, PACKET_IGNORE_OUTGOING, 1)
        raw.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 32 << 20)
        raw.bind((interface, ETH_P_ALL))
        raw.settimeout(PATIENCE_S)
        return raw

    def weir(self, rules: str | None, *flags: str, **options: Any) -> Sensor:
        return self.lab.weir(self.middle, rules, *FLAGS, *flags, **options)

    def arrivals(self) -> list[bytes]:
        return list(iter(lambda: self.far.recv(65535), LAST))

    def cross(self, *frames: bytes) -> list[bytes]:
        """Those that come through. One worker keeps them in order."""
        for frame in (*frames, LAST):
            self.near.send(frame)
        return self.arrivals()

    def passes(self, payload: bytes, **ends: Any) -> bool:
        return bool(self.cross(ethernet(udp(payload, **ends))))

    @contextmanager
    def steady_traffic(self, payload: bytes) -> Iterator[list[bytes]]:
        """About 2,000 numbered datagrams a second, all of which must come through, in order."""
        sent: list[bytes] = []
        received: list[bytes] = []
        over = threading.Event()

        def send() -> None:
            while not over.is_set():
                for _ in range(4):
                    sent.append(ethernet(udp(payload + b"%d" % len(sent), sport=2000 + len(sent) % 64)))
                    self.near.send(sent[-1])
                time.sleep(0.002)
            self.near.send(LAST)

        threads = [threading.Thread(target=job) for job in (send, lambda: received.extend(self.arrivals()))]
        for thread in threads:
            thread.start()
        try:
            wait_until(lambda: sent, "traffic")
            yield sent
        finally:
            over.set()
            for thread in threads:
                thread.join()
        assert len(received) == len(sent)
        assert received == sent


@pytest.fixture
def wire(program, tmp_path):
    with Lab(program, tmp_path) as lab:
        yield Wire(lab)
