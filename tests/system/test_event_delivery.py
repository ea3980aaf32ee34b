"""Where events go, and what a rotation, a full disk or a stalled reader costs."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import lab
from lab import PATIENCE_S, Lab, wait_until
from traffic import CLIENT, SERVER, Conversation, ethernet, pcap, udp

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


def open_fifo(path):
    """For reading, without waiting for a writer."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return open(descriptor, "rb", buffering=0)


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    return tmp_path / "fifo"


def test_a_stalled_fifo_holds_up_neither_reload_nor_exit(room, fifo):
    with open_fifo(fifo) as pipe:
        wire = Wire(room, "--set", f"output.eve-to={fifo}", "--set", "output.queue=512kb")
        for _ in range(2):
            for _ in range(12):
                wire.burst()
            wire.sensor.weirctl("reload")
        lost = wire.lost_events()
        delivered = [json.loads(line) for line in pipe.read().splitlines()]
    assert lost and delivered and lost + len(delivered) == wire.sent
    assert "its reader has stalled" in wire.sensor.output


@pytest.mark.parametrize("setting", ["pcap", "ipfix", "stats-to"])
def test_no_other_log_waits_for_a_full_fifo(room, fifo, setting):
    with open_fifo(fifo), open(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK), "wb", buffering=0) as filler:
        while filler.write(bytes(4096)):
            pass
        wire = Wire(room, "--set", f"output.{setting}={fifo}", "--set", "output.stats-interval=1")
        wire.burst()
        counters = wire.sensor.stop().counters
    assert len(wire.sensor.alerts) == wire.sent
    assert counters["output.ipfix_lost" if setting == "ipfix" else "output.lines_lost"]


def test_a_reader_that_trickles_does_not_hold_up_exit(room, fifo):
    """It is never silent for long, but would need two minutes for all."""
    over = threading.Event()

    def trickle():
        while not over.wait(0.1):
            pipe.read(4096)

    with open_fifo(fifo) as pipe, ThreadPoolExecutor() as pool:
        wire = Wire(room, "--set", f"output.eve-to={fifo}", "--set", "output.queue=64mb")
        pool.submit(trickle)
        try:
            for _ in range(70):
                wire.burst()
            assert wire.lost_events()
        finally:
            over.set()


def test_readers_of_a_fifo_may_come_and_go(room, fifo):
    wire = Wire(room, "--set", f"output.eve-to={fifo}", "--set", "output.packet=no")
    for absences in (1, 2):
        wire.burst()
        wait_until(lambda n=absences: wire.sensor.ask("counters")["output.lines_lost"] == n * BURST, "the losses")
        wire.sensor.process.send_signal(signal.SIGHUP)
        wire.sensor.weirctl("reload")
        with open_fifo(fifo) as pipe:
            wire.burst()
            lines = bytearray()
            wait_until(lambda got=lines, pipe=pipe: got.extend(pipe.read(65536)) or got.count(b"\n") == BURST, "events")
        assert all(json.loads(line)["alert"] for line in lines.splitlines())
    assert wire.lost_events() == 2 * BURST
    assert "it has no reader" in wire.sensor.output


@pytest.mark.parametrize("count", [300, 30000], ids=["at-its-end", "in-its-middle"])
@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_capture_waits_for_a_fifo_unless_it_is_stopped(weir, fifo, count, is_stopped):
    capture = weir.file("many.pcap", pcap([ethernet(udp(b"a", dport=9))] * count))
    command = [weir.program, "-r", capture, "-S", weir.file("a.rules", RULE), "--set", f"output.eve-to={fifo}"]
    with subprocess.Popen(command, cwd=weir.folder, stderr=subprocess.PIPE) as process, fifo.open("rb") as pipe:
        try:
            pipe.readline()
            time.sleep(0.5)  # a live run would have given up
            if is_stopped:
                process.terminate()
                assert process.wait(PATIENCE_S) == 1 and b"not every event" in process.stderr.read()
            else:
                assert len(pipe.readlines()) == count - 1 and process.wait(PATIENCE_S) == 0
        finally:
            process.kill()


LOGS = ("eve.json", "fast.log", "stats.json", "alerts.pcapng", "flows.ipfix")
EVERY_LOG = ["-l", "logs", "--set=control.socket=../weir.sock", "--set=flow.timeout.new=1"] + [
    f"--set=output.{setting}"
    for setting in ("fast=yes", "stats-interval=1", "stats-to=stats.json", "pcap=alerts.pcapng", "ipfix=flows.ipfix")
]


def tshark(path, field):
    command = ["tshark", "-r", path, "-T", "fields", "-e", field]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


@needs("tshark")
@pytest.mark.parametrize(
    "remove",
    [
        lambda logs: [(logs / name).unlink() for name in LOGS],
        lambda logs: [(logs / name).rename(logs / f"{name}.old") for name in LOGS],
        lambda logs: logs.rename(logs.with_name("old")),
    ],
    ids=["deleted", "moved", "folder-moved"],
)
def test_logs_that_have_gone_are_made_again_and_can_be_read(room, remove):
    wire = Wire(room, *EVERY_LOG)
    logs = wire.sensor.folder / "logs"
    wire.burst()
    wait_until(lambda: all((logs / name).stat().st_size for name in LOGS), "every log")
    remove(logs)
    wire.burst()
    counters = wire.sensor.stop().counters
    assert (counters["output.logs_remade"], counters["output.lines_lost"]) == (len(LOGS), 0)
    assert [len((logs / name).read_text().splitlines()) for name in LOGS[:2]] == [BURST, BURST]
    assert json.loads((logs / "stats.json").read_text().splitlines()[-1])["stats"]["detect"]["alert"] == wire.sent
    assert tshark(logs / "alerts.pcapng", "udp.dstport") == ["9"] * BURST
    assert tshark(logs / "flows.ipfix", "cflow.dstport") == ["9"]


def test_a_deleted_log_that_cannot_be_made_again_costs_counted_events(room, tmp_path):
    folder = tmp_path / "elsewhere"
    folder.mkdir()
    wire = Wire(room, "--set", f"output.eve-to={folder}/eve.json")
    wait_until(lambda: shutil.rmtree(folder, ignore_errors=True) or not folder.exists(), "the folder to go")
    wire.burst()
    wait_until(lambda: wire.sensor.ask("counters")["output.lines_lost"] == BURST, "the losses")
    folder.mkdir()
    wait_until((folder / "eve.json").exists, "the log")
    wire.burst()
    assert wire.lost_events() == BURST == len((folder / "eve.json").read_text().splitlines())
    assert "eve.json was deleted" in wire.sensor.output and "events are being lost" in wire.sensor.output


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
