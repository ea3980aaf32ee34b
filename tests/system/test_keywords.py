"""The manual's keyword tables are those of the program."""

import subprocess
from pathlib import Path

MANUAL = Path(__file__).parents[2] / "docs" / "compatibility.md"
MARKER = "prints the rest of this page.\n\n"


def test_manual_lists_the_keywords(program):
    listed = subprocess.run([program, "--list-keywords"], capture_output=True, text=True, check=True).stdout
    assert "| `content` | `content` | `content` |" in listed
    assert MANUAL.read_text().partition(MARKER)[2] == listed, "run tools/reference.py"
