"""Where events go, and what a rotation, a full disk or a stalled reader costs."""

import json
import re
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import lab
from lab import PATIENCE_S, Lab, wait_until
from traffic import CLIENT, SERVER, Conversation, ethernet, udp

RULE = 'alert udp any any -> any 9 (msg:"m"; content:"a"; sid:1;)'
DATAGRAM = b"a" * 1000
BURST = 40


def needs(*tools):
    return pytest.mark.skipif(not all(map(shutil.which, tools)), reason=f"{' or '.join(tools)} is not installed")


@pytest.fixture
def reader(tmp_path_factory):
    """Makes a Unix socket to read events from. Its path must be short."""
    made = []

    def make(kind):
        made.append(socket.socket(socket.AF_UNIX, kind))
        made[-1].bind(str(tmp_path_factory.mktemp("s") / "events"))
        made[-1].settimeout(PATIENCE_S)
        if kind == socket.SOCK_STREAM:
            made[-1].listen()
        return made[-1]

    yield make
    for each in made:
        each.close()


def read_to_end(listener):
    with listener.accept()[0] as connection, connection.makefile("rb") as stream:
        return stream.read()


def test_a_stream_socket_gets_whole_lines_of_any_length(weir, reader):
    listener = reader(socket.SOCK_STREAM)
    frames = [ethernet(udp(b"a" * size, dport=9)) for size in (1, 60000) * 20]
    flags = ["--set", f"output.eve-to=unix:{listener.getsockname()}", "--set", "output.packet=yes"]
    with ThreadPoolExecutor() as pool:
        lines = pool.submit(read_to_end, listener)
        weir(RULE, frames, *flags, "--set", "output.payload=yes")
    assert [len(json.loads(line)["payload"]) for line in lines.result().splitlines()] == [4, 80000] * 20


@pytest.mark.parametrize(("scheme", "prefix"), [("unix-dgram", b""), ("syslog", rb"<174>weir\[\d+\]: ")])
def test_a_datagram_socket_gets_an_event_at_a_time(weir, reader, scheme, prefix):
    listener = reader(socket.SOCK_DGRAM)
    weir(RULE, [ethernet(udp(b"a", dport=9))] * 2, "--set", f"output.eve-to={scheme}:{listener.getsockname()}")
    for _ in range(2):
        assert json.loads(re.fullmatch(prefix + rb"(\{.*)\n", listener.recv(9999))[1])["alert"]["signature_id"] == 1


@pytest.mark.parametrize(
    ("place", "message"),
    [("unix:absent", "events are being lost"), ("unix:", "a socket's path has"), ("udp:9", "expected udp:HOST:PORT")],
)
def test_a_place_that_cannot_be_reached_is_named(weir, place, message):
    assert message in weir(RULE, [ethernet(udp(b"a", dport=9))], "--set", f"output.eve-to={place}", status=1).output


class Wire:
    """weir inline between a sender and a receiver of datagrams."""

    def __init__(self, room, *flags):
        client, middle, server = map(room.namespace, ("client", "middle", "server"))
        room.cable(client, "c0", middle, "m0")
        room.cable(server, "s0", middle, "m1")
        client.host("c0", lab.CLIENT)
        server.host("s0", lab.SERVER)
        self.sensor = room.weir(middle, RULE, "-i", "m0", "-i", "m1", "--set", "output.packet=yes", *flags)
        with client.entered():
            self.sender = room.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        with server.entered():
            self.receiver = room.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self.receiver.bind((lab.SERVER, 9))
        self.receiver.settimeout(PATIENCE_S)
        self.sent = 0

    def burst(self):
        """Each datagram must arrive."""
        for _ in range(BURST):
            self.sender.sendto(DATAGRAM, (lab.SERVER, 9))
        for _ in range(BURST):
            assert self.receiver.recv(len(DATAGRAM)) == DATAGRAM
        self.sent += BURST

    def lost_events(self):
        counters = self.sensor.stop().counters
        assert counters["detect.alert"] == self.sent
        return counters["output.lines_lost"] + counters["output.queue_full"]


@pytest.fixture
def room(program, tmp_path):
    with Lab(program, tmp_path) as made:
        yield made


@needs("logrotate")
def test_rotation_in_a_burst_of_alerts_tears_and_loses_no_line(room):
    wire = Wire(room, "--pidfile", "weir.pid", "--set", "output.queue=64mb")
    folder = wire.sensor.folder
    settings = folder / "rotate.conf"
    settings.write_text(
        f"{folder}/eve.json {{\nrotate 9\npostrotate\nkill -HUP $(cat {folder}/weir.pid)\nendscript\n}}\n"
    )
    for _ in range(3):
        wire.burst()
        wait_until(lambda: (folder / "eve.json").exists() and (folder / "eve.json").stat().st_size, "a new log")
        with subprocess.Popen(["logrotate", "--force", "--state", folder / "state", settings]) as rotation:
            for _ in range(50):
                wire.burst()
                if rotation.poll() is not None:
                    break
        assert rotation.returncode == 0
        wait_until((folder / "eve.json").exists, "the log to be reopened")
    assert wire.lost_events() == 0
    logs = [path.read_bytes() for path in folder.glob("eve.json*")]
    assert len(logs) == 4
    assert len([json.loads(line) for log in logs for line in log.splitlines()]) == wire.sent


def test_stats_come_while_traffic_runs(room):
    wire = Wire(room, "--set", "output.stats-interval=1")
    wire.burst()

    def alerts_counted():
        return [event["stats"]["detect"]["alert"] for event in wire.sensor.events if "stats" in event]

    wait_until(lambda: BURST in alerts_counted(), "a stats event")


def test_a_full_disk_costs_counted_events_and_no_packet(room):
    wire = Wire(room, "--set", "output.eve-to=/dev/full")
    for _ in range(10):
        wire.burst()
    assert wire.lost_events() == wire.sent
    assert wire.sensor.output.count("No space left on device; events are being lost") == 1


def test_a_stalled_reader_costs_counted_events_and_no_packet(room, reader):
    listener = reader(socket.SOCK_STREAM)
    wire = Wire(room, "--set", f"output.eve-to=unix:{listener.getsockname()}", "--set", "output.queue=512kb")
    for _ in range(25):
        wire.burst()
    lost = wire.lost_events()
    delivered = [json.loads(line) for line in read_to_end(listener).splitlines()]
    assert lost and delivered and lost + len(delivered) == wire.sent


@needs("nfcapd", "nfdump")
def test_nfcapd_reads_the_flow_records(weir, tmp_path):
    talk = Conversation().open().send(b"hello").reply(b"bye").close()
    sixes = [ethernet(udp(b"b", "2001:db8::1", "2001:db8::2", port, 9)) for port in range(1000, 1100)]
    with socket.socket(type=socket.SOCK_DGRAM) as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    store, said = tmp_path / "flows", tmp_path / "nfcapd.out"
    store.mkdir()
    command = ["stdbuf", "-oL", "nfcapd", "-E", "-b", "127.0.0.1", "-p", str(port), "-w", store]
    with said.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as collector:
        try:
            wait_until(lambda: "Startup" in said.read_text(), "nfcapd to start")
            run = weir(RULE, talk.frames + sixes, "--set", f"output.ipfix=udp:127.0.0.1:{port}")
            wait_until(lambda: said.read_text().count("Flow Record") == 2 + len(sixes), "every record")
        finally:
            collector.terminate()
    assert run.events == [] and run.counters["output.ipfix_lost"] == 0
    command = ["nfdump", "-R", store, "-q", "-N", "-6", "-o", "fmt:%sa %sp %da %dp %pr %pkt %byt"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows = {tuple(line.split()) for line in shown.splitlines()}
    sent = [frame for frame in talk.frames if frame[26:30] == socket.inet_aton(CLIENT)]
    assert len(rows) == 2 + len(sixes)
    assert (CLIENT, "40000", SERVER, "80", "6", str(len(sent)), str(len(b"".join(sent)))) in rows
    assert ("2001:db8::1", "1099", "2001:db8::2", "9", "17", "1", str(len(sixes[0]))) in rows
