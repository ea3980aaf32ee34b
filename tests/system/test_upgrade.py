"""`weirctl upgrade`, and a stop and start, between real interfaces."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import Mock

import pytest

from conftest import need
from lab import Lab, Sensor, fetch
from upgrades import DRIVERS, RULES, Service, assert_talks, build_wire, open_tls, upgrade_under_traffic


@pytest.fixture
def lab(program: Path, tmp_path: Path) -> Iterator[Lab]:
    need("openssl")
    with Lab(program, tmp_path) as made:
        yield made


@pytest.mark.parametrize("flags", [(), ("--workers", "2", "--user", "nobody")], ids=["root", "two workers as nobody"])
@pytest.mark.parametrize("driver", DRIVERS)
def test_traffic_and_verdicts_go_on(lab: Lab, driver: str, flags: tuple[str, ...]) -> None:
    wire = build_wire(lab, driver, "--pidfile", "weir.pid", *flags)
    upgrade_under_traffic(wire, times=2)
    sensor = wire.service.sensor
    status = sensor.ask("status")
    assert {port["driver"] for port in status["ports"]} == {driver}
    assert (sensor.folder / "weir.pid").read_text() == f"{status['pid']}\n"
    assert os.stat(f"/proc/{status['pid']}/task").st_uid == (65534 if flags else 0)


def test_the_old_weir_carries_on_if_the_new_one_fails(lab: Lab) -> None:
    programs = lab.folder / "bin"
    programs.mkdir()
    for name in ("weir", "weirctl"):
        (programs / name).symlink_to(lab.program.with_name(name))
    real, lab.program = lab.program, programs / "weir"
    config = lab.folder / "weir.yaml"
    config.write_text("{}")
    wire = build_wire(lab, "libpcap", "-c", str(config))
    sensor, connection = wire.service.sensor, wire.connect()
    pid = sensor.ask("status")["pid"]

    def assert_fails(message: str) -> None:
        report = sensor.weirctl("upgrade", status=1)
        assert "the old weir carries on" in report and message in report
        assert sensor.ask("status")["pid"] == pid
        fetch(connection, "/page")

    (sensor.folder / "test.rules").write_text("drop nonsense\n")
    assert_fails("rule")
    (sensor.folder / "test.rules").write_text(RULES)
    config.write_text("no-such-key: 1")
    assert_fails("no-such-key")
    config.write_text("{}")
    lab.program.unlink()
    assert_fails("cannot run")
    lab.program.symlink_to(shutil.which("false") or "/bin/false")
    assert_fails("it ended without a word")

    lab.program.unlink()
    lab.program.symlink_to(real)
    assert "has taken over" in wire.service.upgrade()
    fetch(connection, "/page")


def test_the_ports_stay_claimed(lab: Lab) -> None:
    wire = build_wire(lab, "libpcap")
    wire.service.upgrade()
    pid = wire.service.sensor.ask("status")["pid"]
    with pytest.raises(AssertionError, match=f"another weir is inline on m0.*kill {pid}"):
        lab.weir(wire.middle, "", "-i", "m0", "-i", "m1", name="second")


def test_a_stop_and_start_keeps_allowed_connections(lab: Lab) -> None:
    wire = build_wire(lab, "libpcap")
    ends = open_tls(wire, 443)
    assert_talks(ends)
    wire.service.sensor.stop()
    again = lab.weir(wire.middle, None, "-i", "m0", "-i", "m1")
    assert_talks(ends)
    assert again.stop().counters["flow.restored"] == 1


def test_a_daemon_is_upgraded(lab: Lab) -> None:
    space = lab.namespace("middle")
    lab.cable(space, "m0", space, "m1")
    words = (lab.program, "-i", "m0", "-S", "/dev/null", "-D", "--pidfile", "weir.pid")
    space.run(*words, cwd=lab.folder)  # returns only once nothing holds its output open
    (lab.folder / "output").symlink_to("weir.log")
    first = int((lab.folder / "weir.pid").read_text())
    service = Service(lab, Sensor(lab.program, Mock(pid=first), lab.folder))
    assert "has taken over" in service.upgrade()
    assert int((lab.folder / "weir.pid").read_text()) == service.sensor.ask("status")["pid"] != first
    assert "has taken over" in service.sensor.output
