"""What an operator installs, and the references that come with it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import reference
from conftest import ROOT, need
from traffic import ethernet, pcap, udp


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def check_demo(prefix, folder):
    demo = [sys.executable, ROOT / "tools/demo.py", prefix / "bin/weir", prefix / "share/weir/demo.rules", "demo"]
    shown = output_of(*demo, cwd=folder)
    assert re.search(r"An escaped path traversal .* blocked", shown)
    assert re.search(r"A web page .* no alert", shown)


@pytest.fixture(scope="module")
def package(program, tmp_path_factory):
    need("dpkg-shlibdeps")
    return output_of(ROOT / "tools/package", program.parent, tmp_path_factory.mktemp("package")).strip()


def files_brought_by(depends):
    """Those of the installed packages that a Depends field needs, directly or not."""
    fields = output_of("dpkg-query", "--show", "--showformat", "${Package}\t${Depends}\n")
    installed = dict(line.split("\t") for line in fields.splitlines())
    needed, waiting = set(), [depends]
    while waiting:
        names = set(re.findall(r"(?:^|, )(librte[^ ,:\n]+)", waiting.pop())) - needed
        needed |= names
        waiting += [installed[name] for name in names]
    return [Path(line) for line in output_of("dpkg-query", "--listfiles", *needed).splitlines()]


def with_only_drivers(drivers, folder):
    """The start of a command that runs with DPDK's other plugins out of sight."""
    if subprocess.run(["unshare", "-rm", "true"], check=False).returncode:
        pytest.skip("mount namespaces are not allowed here")
    folder.mkdir()
    for driver in drivers:
        shutil.copy(driver, folder, follow_symlinks=False)
    return ["unshare", "-rm", "sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"', folder, drivers[0].parent]


@pytest.fixture(scope="module")
def drivers(package):
    files = files_brought_by(output_of("dpkg-deb", "--field", package, "Depends"))
    return [file for file in files if file.parent.name.startswith("pmds-")]


@pytest.mark.plain_build_only
def test_the_package_depends_on_the_drivers_of_common_ports(drivers):
    names = {driver.name.split(".")[0].removeprefix("librte_") for driver in drivers}
    ports = ["af_xdp", "af_packet", "tap", "memif", "virtio", "vmxnet3", "e1000", "ixgbe", "i40e", "ice", "mlx5"]
    assert {"mempool_ring", "mempool_stack", *(f"net_{port}" for port in ports)} - names == set()


def test_the_drivers_that_the_package_depends_on_read_a_capture(weir, drivers, tmp_path):
    capture = weir.file("one.pcap", pcap([ethernet(udp(b"marker"))]))
    rules = weir.file("one.rules", 'alert udp any any -> any any (content:"marker"; sid:7;)')
    output_of(*with_only_drivers(drivers, tmp_path / "pmds"), weir.program, "-r", capture, "-S", rules, cwd=tmp_path)
    assert '"signature_id":7' in (tmp_path / "eve.json").read_text()


def test_preflight_names_a_missing_driver(program, drivers, tmp_path):
    others = [driver for driver in drivers if "mempool_stack" not in driver.name]
    command = [*with_only_drivers(others, tmp_path / "pmds"), program, "--preflight", "-i", "net_null0"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "install librte-mempool-stack" in done.stdout


def test_the_package_blocks_the_demo(package, tmp_path):
    output_of("dpkg-deb", "--raw-extract", package, tmp_path / "tree")
    prefix = next(tmp_path.glob("tree/**/bin/weir")).parents[1]
    check_demo(prefix, tmp_path)

    config, rotation = sorted((tmp_path / "tree/DEBIAN/conffiles").read_text().split(), reverse=True)
    assert rotation.endswith("/etc/logrotate.d/weir")
    output_of(prefix / "bin/weir", "-T", "-c", f"{tmp_path}/tree{config}", "-S", prefix / "share/weir/demo.rules")
    assert f" -c {config}\n" in (prefix / "lib/systemd/system/weir.service").read_text()
    assert (prefix / "share/man/man8/weirctl.8.gz").exists()
    complete = 'source "$0"; _weirctl "$1" rel weirctl; echo "${COMPREPLY[@]}"'
    script = prefix / "share/bash-completion/completions/weirctl"
    assert "reload" in output_of("bash", "-c", complete, script, prefix / "bin/weirctl").split()


@pytest.mark.skipif(not os.environ.get("WEIR_FULL_INSTALL"), reason="a whole build; set WEIR_FULL_INSTALL=1")
def test_an_install_from_a_clone_blocks_the_demo(tmp_path):
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    output_of("git", "clone", ROOT.as_uri(), clone)
    output_of("meson", "setup", "build", "--prefix", prefix, cwd=clone)
    output_of("meson", "install", "-C", "build", cwd=clone)
    clone.rename(tmp_path / "gone")
    check_demo(prefix, tmp_path)


@pytest.mark.parametrize("name", ["weir", "weirctl"])
def test_the_man_page_has_every_long_flag(program, name):
    page = (ROOT / "packaging" / f"{name}.8").read_text().replace("\\-", "-")
    flags = set(re.findall(r"--[a-z][a-z-]+", output_of(program.with_name(name), "--help"))) - {"--vdev"}
    assert flags and {flag for flag in flags if flag not in page} == set()


def test_the_references_are_current(program):
    for path, text in reference.pages(program).items():
        assert path.read_text() == text, "run: python3 tools/reference.py build/weir"
