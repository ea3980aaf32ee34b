"""Datasets, IP reputation and GeoIP: their files, their keywords, and changing them while weir runs."""

import hashlib
import ipaddress
import json
import os
import re
import struct
import subprocess
from base64 import b64encode

import pytest

from conftest import ROOT, need
from lab import wait_until
from traffic import ethernet, udp
from wire import wire as wire

DOMAINS = "drop dns any any -> any any (dns.query; dataset:isset,bad,type domain,load bad.txt; sid:1;)\n"
ADDRESSES = "drop ip any any -> any any (ip.dst; dataset:isset,nets,type ip,load nets.txt; sid:2;)\n"


def question(name):
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    return b"\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00" + labels + b"\x00\x00\x01\x00\x01"


def queries(*names):
    return [ethernet(udp(question(name), sport=2000 + index, dport=53)) for index, name in enumerate(names)]


def towards(*addresses):
    return [ethernet(udp(b"x", src="2001:db8:ffff::1" if ":" in each else "10.0.0.1", dst=each)) for each in addresses]


def entries(run, key="bad"):
    return [event["alert"]["context"][key]["entry"] for event in run.alerts]


@pytest.mark.parametrize(
    "feed",
    [
        "evil.example\n",
        "\ufeff# a list\r\n\r\n  EVIL.Example.  # seen twice\r\nother.example",
        "other.example\revil.example\r",
        "127.0.0.1 localhost local\n::1 ip6-localhost\n0.0.0.0 0.0.0.0\n0.0.0.0\tother.example evil.example\n",
        "[Adblock Plus]\n! Title: bad\n||evil.example^\n",
        "*.evil.example\n",
    ],
    ids=["plain", "bom-crlf", "cr", "hosts", "adblock", "wildcard"],
)
def test_domains_as_they_are_published(weir, feed):
    weir.file("bad.txt", feed)
    frames = queries("evil.example", "www.Evil.example", "notevil.example", "evil.example.org", "printer.local")
    run = weir(DOMAINS, frames, inline=True)
    assert entries(run) == ["evil.example"] * 2 and run.forwarded == frames[2:]
    assert "bad.txt" not in run.output
    assert len(weir(DOMAINS.replace("; sid", ",exact; sid"), frames).alerts) == 1


def test_addresses_and_prefixes(weir):
    weir.file("nets.txt", "; DROP\n198.51.100.0/24 ; SBL1\n198.51.100.7\n2001:DB8:1::/48\n::ffff:203.0.113.9\n")
    frames = towards("198.51.100.8", "198.51.100.7", "2001:db8:1::5", "203.0.113.9", "198.51.101.1", "2001:db8:2::5")
    run = weir(ADDRESSES, frames * 2, inline=True)
    assert entries(run, "nets") == ["198.51.100.0/24", "198.51.100.7", "2001:db8:1::/48", "203.0.113.9"]
    assert run.forwarded == frames[4:] * 2


@pytest.mark.parametrize("flow", ["", "flow:to_server;"])
def test_a_set_of_addresses_is_asked_once_for_a_flow(weir, flow):
    weir.file("nets.txt", "198.51.100.7\n")
    rule = ADDRESSES.replace("drop", "alert").replace("(", "(" + flow)
    run = weir(rule, towards("192.0.2.1", "198.51.100.7") * 50)
    assert run.sids == [2] and run.counters["detect.evaluated"] == 2


@pytest.mark.parametrize(
    ("options", "line"),
    [
        ("dataset:isset,bad,type string", b64encode(b"evil.example").decode()),
        ("dataset:isset,bad,type string,format text", "evil.example"),
        ("to_md5; dataset:isset,bad,type md5", hashlib.md5(b"evil.example").hexdigest().upper() + "  name.exe"),
        ("to_sha256; dataset:isset,bad,type sha256", hashlib.sha256(b"evil.example").hexdigest()),
        ("datarep:bad,>,200,type domain", "evil.example,201\ngood.example,200"),
        ("dataset:isnotset,bad,type domain", "good.example"),
    ],
)
def test_types_and_commands(weir, options, line):
    weir.file("bad.txt", line + "\n")
    run = weir(
        f"alert dns any any -> any any (dns.query; {options},load bad.txt; sid:1;)",
        queries("evil.example", "good.example"),
    )
    assert [event["src_port"] for event in run.alerts] == [2000]


def test_a_json_set_gives_its_context(weir):
    weir.file("bad.txt", '{"ioc": {"host": "evil.example"}, "why": "a \\"test\\""}\n')
    rule = DOMAINS.replace("; sid", ",format ndjson,value_key ioc.host,context_key threat,remove_key; sid")
    [event] = weir(rule, queries("evil.example")).alerts
    assert event["alert"]["context"] == {"threat": {"ioc": {}, "why": 'a "test"'}}


def test_a_bad_line_is_named_and_costs_only_itself(weir):
    weir.file("bad.txt", "a.example\r\n\r\nnot a name\r\nevil.example\r\n")
    run = weir(DOMAINS, queries("evil.example"))
    assert run.sids == [1] and "bad.txt:3: `not a name`" in run.output


@pytest.mark.parametrize(
    ("options", "feed", "reason"),
    [
        ("type domain,load bad.txt", "<html>\n<p>Not found</p>\n</html>\n", "3 of 3 lines are bad, the first at"),
        ("type domain,load bad.txt", "\x1f\x8b\x08\x00", "is not plain text"),
        ("type domain,load bad.txt", "a" * 300_000, "bad.txt:1: the line is over"),
        ("type string,load bad.txt", "evil.example\n", "needs `type domain` or `format text`"),
        ("type ip,load bad.txt,format json,value_key ip", '[{"ip": "10.0', "bad.txt:1: premature end"),
        ("type domain,load gone.txt", "", "cannot read"),
        ("type domain,load pipe", "", "is not a regular file"),
        ("load bad.txt", "", "needs a `type`"),
        ("type string,load /etc/passwd", "", "is outside the data folder"),
        ("type string,load ../bad.txt", "", "is outside the data folder"),
        ("type string,save /tmp/seen", "", "is outside the data folder"),
        ("type string,state a/../../seen", "", "is outside the data folder"),
    ],
    ids=range(12),
)
def test_a_set_that_cannot_be_used_is_explained(weir, options, feed, reason):
    weir.file("bad.txt", feed)
    os.mkfifo(weir.folder / "pipe")
    rules = weir.file("a.rules", f"alert dns any any -> any any (dns.query; dataset:isset,bad,{options}; sid:1;)")
    assert reason in weir.command("-T", "-S", rules, status=1).output


def test_state_is_kept_from_one_run_to_the_next(weir):
    rules = (
        'alert dns any any -> any any (dns.query; dataset:set,bad,type string,state seen; content:".example"; sid:1;)\n'
        'alert dns any any -> any any (dns.query; content:"undo."; pcrexform:"undo.(.*)"; dataset:unset,bad; sid:2;)'
    )
    flags = ["--data-dir", weir.folder / "data"]
    assert entries(weir(rules, queries("a.example", "b.example", "a.example", "a.org"), *flags)) == [
        "a.example",
        "b.example",
    ]
    assert sorted((weir.folder / "data/seen").read_bytes().split()) == [
        b64encode(b"a.example"),
        b64encode(b"b.example"),
    ]
    run = weir(rules, queries("a.example", "undo.b.example", "b.example"), *flags)
    assert sorted(entries(run)) == ["b.example", "b.example", "undo.b.example"]
    assert [path.name for path in (weir.folder / "data").iterdir()] == ["seen"]
    assert "allow-write" in weir(rules, [], *flags, "--set", "datasets.rules.allow-write=no", status=1).output


def test_a_full_set_is_counted(weir):
    rule = "alert dns any any -> any any (dns.query; dataset:set,bad,type domain,memcap 1kb; sid:1;)"
    run = weir(rule, queries(*(f"{number}.example" for number in range(100))))
    assert 0 < len(run.alerts) == 100 - run.counters["dataset.full"] < 100


def test_sets_and_reputation_in_a_suricata_yaml(weir):
    weir.file("rep/categories.txt", "1,Good,fine\r\n2,CnC,command and control\r\n")
    weir.file("rep/a.list", "198.51.100.0/24,2,40\n198.51.100.7,2,10\n192.0.2.1,1,99\n")
    weir.file("rep/b.list", "2001:db8:1::/48,2,100\n")
    config = f"""
datasets: {{defaults: {{hashsize: 9}}, bad: {{type: ipv4, load: {weir.file("x.txt", "192.0.2.1")}, hashsize: 1}}}}
reputation-categories-file: {weir.folder}/rep/categories.txt
default-reputation-path: {weir.folder}/rep
reputation-files: [a.list, b.list]
"""
    tests = ["iprep:dst,CnC,>,30", "iprep:any,Good,isset", "iprep:both,CnC,isnotset", "ip.dst; dataset:isset,bad"]
    rules = "".join(f"alert ip any any -> any any ({test}; sid:{sid};)\n" for sid, test in enumerate(tests, 1))
    frames = towards("198.51.100.8", "198.51.100.7", "2001:db8:1::5", "192.0.2.1")
    run = weir(rules, frames, "-c", weir.file("suricata.yaml", config))
    found = [(event["dest_ip"][-1], event["alert"]["signature_id"]) for event in run.alerts]
    assert found == [("8", 1), ("5", 1), ("1", 2), ("1", 3), ("1", 4)]
    assert run.alerts[0]["alert"]["context"] == {"iprep:CnC": {"entry": "198.51.100.0/24", "reputation": 40}}


def mmdb(network, country):
    """A MaxMind database with one network, by version 2.0 of the format's specification."""

    def value(item):
        if isinstance(item, dict):
            return bytes([7 << 5 | len(item)]) + b"".join(value(key) + value(each) for key, each in item.items())
        return bytes([2 << 5 | len(item)]) + item.encode() if isinstance(item, str) else item

    def uint16(number):
        return bytes([5 << 5 | 2]) + struct.pack("!H", number)

    net = ipaddress.ip_network(network)
    count, tree = net.prefixlen, b""
    for depth in range(count):
        onward, nowhere = (depth + 1 if depth + 1 < count else count + 16).to_bytes(3), count.to_bytes(3)
        tree += nowhere + onward if int(net.network_address) >> 31 - depth & 1 else onward + nowhere
    metadata = {
        "node_count": bytes([6 << 5 | 1, count]),
        "record_size": uint16(24),
        "ip_version": uint16(4),
        "database_type": "Test",
        "languages": b"\x00\x04",
        "binary_format_major_version": uint16(2),
        "binary_format_minor_version": uint16(0),
        "build_epoch": b"\x01\x02\x01",
        "description": {},
    }
    return tree + bytes(16) + value({"country": {"iso_code": country}}) + b"\xab\xcd\xefMaxMind.com" + value(metadata)


def test_geoip(weir):
    tests = ["dst,FR,de", "src,DE", "any,DE", "both,DE", "dst,!FR", "dst,!DE"]
    rules = "".join(f"alert ip any any -> any any (geoip:{test}; sid:{sid};)\n" for sid, test in enumerate(tests, 1))
    database = weir.file("test.mmdb", mmdb("198.51.100.0/24", "DE"))
    frames = towards("198.51.100.8", "192.0.2.1", "2001:db8::1")
    assert weir(rules, frames, "--set", f"geoip-database={database}").sids == [1, 3, 5]
    assert "needs the setting `geoip-database`" in weir(rules, frames, status=1).output


@pytest.fixture
def sensor(weir, wire):
    weir.file("sensor/bad.txt", "".join(f"{number}.example\n" for number in range(10)))
    weir.file("sensor/nets.txt", "198.51.100.0/24\n")
    weir.file("sensor/test.rules", DOMAINS + ADDRESSES)
    return wire.weir(None)


def resolves(wire, name):
    wire.port = getattr(wire, "port", 3000) + 1
    return wire.passes(question(name), sport=wire.port, dport=53)


def test_a_feed_is_replaced_under_traffic(wire, sensor):
    with wire.steady_traffic(b"good"):
        for turn in range(5):
            (sensor.folder / "bad.txt").write_text("".join(f"{number}.{turn}.new\n" for number in range(20_000)))
            assert "20000 entries" in sensor.weirctl("dataset", "reload", "bad")
    assert resolves(wire, "1.example") and not resolves(wire, "www.7.4.new")
    assert re.search(
        r"dataset  bad \(domain\): 20000 entries, [\d.]+ MB, 1 hits, file written 0h 00m ago", sensor.weirctl("status")
    )
    assert sensor.stop().counters["reload.succeeded"] == 0


@pytest.mark.parametrize(
    ("feed", "reason"),
    [
        ("# nothing today\n", "has no entries"),
        ("a.example\nb.example\n", "under half of the 10 in force"),
        ("".join(f"{number}.new\n" for number in range(10)) + "cut.co", "stops in the middle of a line"),
    ],
    ids=["empty", "short", "torn"],
)
def test_a_broken_download_leaves_the_old_feed(wire, sensor, feed, reason):
    (sensor.folder / "bad.txt").write_text(feed)
    assert reason in sensor.weirctl("dataset", "reload", "bad", status=1)
    assert reason in sensor.weirctl("reload")
    assert not resolves(wire, "1.example")
    sensor.weirctl("dataset", "reload", "bad", "--force")
    assert resolves(wire, "1.example")


def test_entries_are_changed_by_hand(wire, sensor):
    assert sensor.weirctl("dataset", "add", "bad", "New.Example") == "data added\n"
    assert sensor.weirctl("dataset", "lookup", "bad", "www.new.example") == "item found in set, under new.example\n"
    assert sensor.weirctl("dataset", "remove", "bad", "1.example") == "data removed\n"
    assert "not a domain name" in sensor.weirctl("dataset", "add", "bad", "a b", status=1)
    sensor.weirctl("reload")
    assert resolves(wire, "1.example") and not resolves(wire, "new.example")


def test_a_new_address_stops_an_open_flow(wire, sensor):
    assert wire.passes(b"a", dst="203.0.113.1") and wire.passes(b"a", dst="203.0.113.2")
    (sensor.folder / "nets.txt").write_text("203.0.113.0/31\n")
    sensor.weirctl("dataset", "reload", "nets")
    assert not wire.passes(b"b", dst="203.0.113.1") and wire.passes(b"b", dst="203.0.113.2")
    sensor.weirctl("dataset", "add", "nets", "203.0.113.2")
    wait_until(lambda: not wire.passes(b"c", dst="203.0.113.2"), "the flow to be blocked")


def test_suricatasc(wire, sensor):
    need("suricatasc")

    def ask(command):
        done = subprocess.run(
            ["suricatasc", "-c", command, "weir.sock"], cwd=sensor.folder, capture_output=True, check=False
        )
        return json.loads(done.stdout)["return"]

    assert ask("dataset-lookup nets ip 203.0.113.5") == "NOK"
    assert ask("dataset-add nets ip 203.0.113.5") == ask("dataset-lookup nets ip 203.0.113.5") == "OK"
    assert not wire.passes(b"a", dst="203.0.113.5")
    assert ask("dataset-remove nets ip 203.0.113.5") == ask("dataset-clear nets ip") == ask("dataset-dump") == "OK"
    assert wire.passes(b"a", dst="198.51.100.1")


def test_the_documented_hourly_feed(weir, wire):
    """The page's rules and script, with its folder and its address replaced."""
    page = (ROOT / "docs/feeds.md").read_text().replace("/var/lib/weir/data", str(weir.folder / "data"))
    page = page.replace("https://feeds.example/domains.txt", weir.file("published.txt", "a.example\n").as_uri())
    rules, script = (re.sub(r"(?m)^    ", "", block) for block in re.findall(r"(?m)(?:^    .*\n)+", page)[:2])
    (weir.folder / "data").mkdir()
    environment = {"PATH": f"{weir.program.parent}:/usr/bin", "WEIR_SOCKET": "../sensor/weir.sock"}
    subprocess.run(["sh", "-c", script], cwd=weir.folder, env=environment, check=False)
    sensor = wire.weir(rules, "--data-dir", str(weir.folder / "data"))
    assert not resolves(wire, "a.example") and resolves(wire, "b.example")
    weir.file("published.txt", "b.example\n")
    subprocess.run(["sh", "-c", script], cwd=weir.folder, env=environment, check=True)
    assert resolves(wire, "a.example") and not resolves(wire, "b.example")
    assert [event["alert"]["context"] for event in sensor.stop().alerts][1:] == [
        {"bad-domains": {"entry": "b.example"}}
    ]
