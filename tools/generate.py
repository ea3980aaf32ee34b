#!/usr/bin/env python3
"""Writes a capture of valid TCP conversations, and prints what is in it. The same options give the same bytes."""

import argparse
import json
from pathlib import Path

from measure import options, run_main


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture", type=Path)
    options.add_inputs(parser)
    options.add_load(parser)
    arguments = parser.parse_args()
    generator = options.generator_of(arguments)
    arguments.capture.write_bytes(generator.capture())
    print(json.dumps(vars(generator.tally)))
    return 0


if __name__ == "__main__":
    run_main(main)
