"""Files by their hash and type, and storing them."""

import gzip
import hashlib
import subprocess
from itertools import pairwise
from random import Random

import pytest

from conftest import need
from lab import SERVER, Lab
from traffic import Conversation

LISTED = b"%PDF-1.4\n" + Random(1).randbytes(20_000)
OTHER = LISTED[:-1] + bytes([LISTED[-1] ^ 1])
GET = b"GET /../../a.pdf HTTP/1.1\r\nHost: example.com\r\n\r\n"
DROP = "drop http any any -> any any (filesha256:hashes.txt; sid:1;)"
STORE = ["--set", "file-store.enabled=yes", "--set", "output.eve-types=files"]
OK = b"HTTP/1.1 200 OK\r\n"


def sized(body, headers=b""):
    return [OK + headers + b"Content-Length: %d\r\n\r\n" % len(body) + body]


def chunked(body):
    return [OK + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n" % len(body) + body, b"\r\n0\r\n\r\n"]


def until_closed(body):
    return [OK + b"\r\n" + body]


def zipped(body):
    [whole] = sized(gzip.compress(body), b"Content-Encoding: gzip\r\n")
    return [whole[:-8], whole[-8:]]


def download(parts):
    talk = Conversation().open().send(GET)
    for part in parts:
        talk.reply(part)
    return talk.close().frames


def upload(*files):
    part = b'--b\r\nContent-Disposition: form-data; name="f"; filename="%d.bin"\r\n\r\n%s\r\n'
    form = b"".join(part % each for each in enumerate(files)) + b"--b--\r\n"
    head = b"POST / HTTP/1.1\r\nContent-Type: multipart/form-data; boundary=b\r\nContent-Length: %d\r\n\r\n"
    return Conversation().open().send(head % len(form) + form).close().frames


@pytest.fixture(autouse=True)
def hashes(weir):
    return weir.file("hashes.txt", hashlib.sha256(LISTED).hexdigest().upper() + "  a.pdf\r\n")


@pytest.mark.parametrize("framing", [sized, chunked, until_closed, zipped])
def test_the_last_bytes_of_a_listed_file_are_withheld(weir, framing):
    run = weir(DROP, download(framing(LISTED)), inline=True)
    assert [event["alert"]["context"] for event in run.alerts] == [
        {"hashes.txt": {"entry": hashlib.sha256(LISTED).hexdigest()}}
    ]
    assert not any(frame.endswith(framing(LISTED)[0][-4:]) for frame in run.forwarded)
    frames = download(framing(OTHER))
    assert weir(DROP, frames, inline=True).forwarded == frames


@pytest.mark.parametrize("framing", [sized, chunked])
@pytest.mark.parametrize("kind", ["md5", "sha1", "sha256"])
def test_each_digest_alerts_once(weir, kind, framing):
    weir.file("list", hashlib.new(kind, LISTED).hexdigest())
    tests = [f"file{kind}:list", f"file{kind}:!list", f'file.data; content:"%PDF"; file{kind}:list']
    rules = "".join(f"alert http any any -> any any ({test}; sid:{sid};)\n" for sid, test in enumerate(tests, 1))
    assert weir(rules, download(framing(LISTED))).sids == [1, 3]
    assert weir(rules, download(framing(OTHER))).sids == [2]


def test_each_file_of_a_form_has_its_own_digest_and_type(weir):
    rules = (
        'alert http any any -> any any (filename:".bin"; filesha256:hashes.txt; sid:1;)\n'
        'alert http any any -> any any (filemagic:"pdf document"; sid:2;)\n'
        'alert http any any -> any any (file.magic; content:"ASCII text"; file.data; content:"plain"; sid:3;)\n'
    )
    run = weir(rules, upload(b"plain words\n", LISTED, b"\x00plain", OTHER))
    found = [(event["alert"]["signature_id"], event["files"][0]["filename"]) for event in run.alerts]
    assert sorted(found) == [(1, "1.bin"), (2, "1.bin"), (2, "3.bin"), (3, "0.bin")]


def stored(run):
    files = [path for path in (run.folder / "filestore").rglob("*") if path.is_file()]
    for path in files:
        assert hashlib.sha256(path.read_bytes()).hexdigest() == path.name and path.parent.name == path.name[:2]
    return sorted(path.read_bytes() for path in files)


@pytest.mark.parametrize("test", ['fileext:"pdf"', "filesha256:hashes.txt", 'filemagic:"PDF"'])
def test_a_file_is_stored_whole_whenever_its_rule_matches(weir, test):
    run = weir(f"alert http any any -> any any ({test}; filestore; sid:1;)", download(zipped(LISTED)), *STORE)
    assert stored(run) == [LISTED]
    [info] = [event["fileinfo"] for event in run.events if event["event_type"] == "fileinfo"]
    assert info["stored"] and info["sha256"] == hashlib.sha256(LISTED).hexdigest()


def test_only_the_chosen_files_are_stored(weir):
    large = Random(2).randbytes(600_000)
    frames = upload(large[::-1], large, b"small", large)
    rule = 'alert http any any -> any any (filename:!"0.bin"; filestore; sid:1;)'
    assert stored(weir(rule, frames, *STORE)) == sorted([large, b"small"])
    assert stored(weir(rule.replace("filestore", "filestore:response,file"), frames, *STORE)) == []
    assert len(stored(weir("", frames, *STORE, "--set", "file-store.force-filestore=yes"))) == 3
    assert not (weir(rule, frames).folder / "filestore").exists()


def test_the_quota_costs_files_and_no_traffic(weir):
    frames = upload(Random(2).randbytes(600_000), LISTED, OTHER)
    rule = "alert http any any -> any any (filestore; sid:1;)"
    run = weir(rule, frames, *STORE, "--set", "file-store.quota=32kb", inline=True)
    assert stored(run) == [LISTED] and run.forwarded == frames
    assert run.counters["file_store.fs_errors"] == 2 and run.output.count("file-store.quota") == 1


@pytest.mark.parametrize("framing", [sized, chunked, until_closed, zipped])
def test_a_listed_file_does_not_reach_a_real_client(program, tmp_path, framing):
    need("curl")
    with Lab(program, tmp_path) as lab:
        client, middle, server = lab.hosts_in_a_row()
        web = lab.serve(server)

        class Files(web.RequestHandlerClass):
            def do_GET(self):
                self.close_connection = True
                for part in framing(LISTED if self.path == "/listed" else OTHER):
                    self.wfile.write(part)

        web.RequestHandlerClass = Files
        rule = DROP.replace("hashes.txt", str(tmp_path / "hashes.txt"))
        sensor = lab.weir(middle, rule, "-i", "m0", "-i", "m1", "--data-dir", str(tmp_path))

        def fetch(path, seconds):
            words = client.command(
                "curl", "-s", "--compressed", "--noproxy", "*", "-m", seconds, f"http://{SERVER}{path}"
            )
            return subprocess.run(words, capture_output=True, check=False).stdout

        assert fetch("/other", "30") == OTHER
        assert len(fetch("/listed", "1.5")) < len(LISTED)
        assert sensor.stop().sids == [1]


def ranges(body, cuts, headers=b""):
    """A connection for each range, in the order given."""
    frames = []
    for number, (start, end) in enumerate(cuts):
        said = b"Content-Range: bytes %d-%d/%d\r\n" % (start, end - 1, len(body))
        [answer] = sized(body[start:end], said + headers)
        talk = Conversation(client_port=41000 + number).open().send(GET)
        frames += talk.reply(answer.replace(b"200 OK", b"206 Partial Content", 1)).close().frames
    return frames


@pytest.mark.parametrize("seed", range(4))
def test_ranges_in_any_order_are_put_together(weir, seed):
    random = Random(seed)
    body, headers = (gzip.compress(LISTED), b"Content-Encoding: gzip\r\n") if seed == 3 else (LISTED, b"")
    edges = [0, *sorted(random.sample(range(100, len(body) - 100), 7)), len(body)]
    cuts = [(max(0, start - random.randrange(50)), end) for start, end in pairwise(edges)]
    random.shuffle(cuts)
    frames = ranges(body, cuts, headers)
    run = weir(DROP.replace("drop", "alert"), frames, *STORE)
    assert run.sids == [1] and run.alerts[0]["dest_port"] == 41007
    parts = [event["fileinfo"] for event in run.events if "start" in event.get("fileinfo", {})]
    assert headers or [(part["start"], part["end"] + 1) for part in parts] == cuts
    assert weir(DROP, ranges(body, cuts[1:], headers)).sids == []


def test_the_range_that_completes_a_match_is_withheld(weir):
    body, cuts = b"." * 3000 + b"<mark>" + b"." * 3000, [(3003, 6006), (0, 3003)]
    rule = 'drop http any any -> any any (file.data; content:"<mark>"; sid:1;)'
    run = weir(rule, ranges(body, cuts), inline=True)
    assert run.sids == [1] and not any(frame.endswith(b"<ma") for frame in run.forwarded)
    run = weir(rule, ranges(body, cuts), "--set", "file.reassembly=6005", inline=True)
    assert run.sids == [] and run.counters["file.unjoined"] == 2


@pytest.mark.parametrize("test", ['filename:"1.bin"', "filesize:>99", "filesha256:hashes.txt", 'filemagic:"PDF"'])
def test_a_rule_whose_fast_pattern_is_in_the_head_sees_each_file(weir, test):
    rule = f'alert http any any -> any any (http.content_type; content:"form-data"; fast_pattern; {test}; sid:1;)'
    [alert] = weir(rule, upload(b"first", LISTED, b"third")).alerts
    assert alert["files"][0]["filename"] == "1.bin"
