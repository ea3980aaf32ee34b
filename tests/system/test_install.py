"""What an operator installs, and the references that come with it."""

import os
import re
import subprocess
import sys

import pytest

import reference
from conftest import ROOT, need


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def check_demo(prefix, folder):
    demo = [sys.executable, ROOT / "tools/demo.py", prefix / "bin/weir", prefix / "share/weir/demo.rules", "demo"]
    shown = output_of(*demo, cwd=folder)
    assert re.search(r"An escaped path traversal .* blocked", shown)
    assert re.search(r"A web page .* no alert", shown)


def test_the_package_blocks_the_demo(program, tmp_path, monkeypatch):
    need("dpkg-shlibdeps")
    monkeypatch.setenv("DPKG_DEB_COMPRESSOR_TYPE", "none")  # xz would take most of the test's time
    package = output_of(ROOT / "tools/package", program.parent).strip()
    assert "librte-eal" in output_of("dpkg-deb", "--field", package, "Depends")
    output_of("dpkg-deb", "--raw-extract", package, tmp_path / "tree")
    os.unlink(package)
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
