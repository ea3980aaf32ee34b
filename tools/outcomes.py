"""Prints `passed`, `skipped` or `failed`, and the name, for each test in a JUnit report."""

import sys
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    marks = {child.tag for child in case}
    if marks & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in marks else "passed"


def main(report: Path) -> None:
    if not report.is_file():
        print("failed no test ran")
        return
    for case in ElementTree.parse(report).iter("testcase"):
        print(outcome(case), case.get("name"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
