"""The kernel's own TCP at both ends."""

import socket

import pytest

from lab import CLIENT, PATIENCE_S, SERVER, Lab
from lossy import RULES, LossyPath

INLINE = ("-i", "m0", "-i", "m1")


@pytest.fixture
def lab(program, tmp_path):
    with Lab(program, tmp_path) as made:
        yield made


def test_loss_on_either_side_makes_weir_drop_nothing(lab):
    path = LossyPath(lab)
    sensor = lab.weir(path.middle, RULES, *INLINE)
    path.download(3)
    counters = sensor.stop().counters
    assert counters["stream.out_of_order"] and counters["stream.resent"]
    assert counters["worker.forwarded"] + counters["drop.tx_full"] == counters["decoder.pkts"]
    assert counters["stream.gap"] == counters["uninspected.packets"] == 0


@pytest.mark.parametrize("sender", ["client", "server"])
def test_both_ends_accept_the_resets_of_a_reject(lab, sender):
    client, middle, server = map(lab.namespace, ("client", "middle", "server"))
    lab.cable(client, "c0", middle, "m0")
    lab.cable(server, "s0", middle, "m1")
    client.host("c0", CLIENT)
    server.host("s0", SERVER)
    sensor = lab.weir(middle, 'rejectboth tcp any any -> any any (content:"go away"; sid:1;)', *INLINE)
    with server.entered():
        listener = lab.enter_context(socket.create_server((SERVER, 80)))
    ends = [lab.enter_context(client.connect()), lab.enter_context(listener.accept()[0])]
    ends[1].settimeout(PATIENCE_S)
    speaker, hearer = ends if sender == "client" else reversed(ends)

    speaker.sendall(b"go ")
    assert hearer.recv(100) == b"go "
    speaker.sendall(b"away")
    for end in ends:
        with pytest.raises(ConnectionResetError):
            end.recv(100)
    assert sensor.stop().sids == [1]
