import subprocess
import sys

from conftest import ROOT


def test_the_demo_blocks_its_attacks_and_nothing_else(program, tmp_path):
    command = [sys.executable, ROOT / "tools/demo.py", program, ROOT / "configs/demo.rules", tmp_path]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout.partition("Verdict")[2]
    assert [table.count(verdict) for verdict in ("no alert", "blocked:", "allowed:")] == [3, 4, 1]
