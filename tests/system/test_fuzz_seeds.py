"""The fuzz targets still run: each replays its seeds, without libFuzzer."""

import os
import subprocess

import pytest

from fuzzing import TARGETS, write_seeds


@pytest.fixture(scope="module")
def seeds(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    write_seeds(program.parent, folder)
    return folder


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_takes_its_seeds(program, seeds, name):
    files = list((seeds / name).iterdir())
    command = [program.parent / "tests" / "fuzz" / "fuzz", *files]
    environment = os.environ | {"WEIR_FUZZ": TARGETS[name].entry}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace", check=False)
    assert files and (done.returncode, done.stdout) == (0, f"{len(files)} inputs replayed\n"), done.stderr
