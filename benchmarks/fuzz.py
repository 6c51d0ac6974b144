"""Fuzzes one parser with atheris, against what `properties.py` says must hold of it.

It stops at the first input that breaks a property or takes too long, and saves it as `crash-…` or `timeout-…`.
"""

import argparse
import sys

import atheris

# Atheris steers by the branches that an input reaches, in the modules that are first imported here.
with atheris.instrument_imports(include=["mem_universe", "markdown_it"]):
    from benchmarks.properties import CHECKS


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.fuzz", description=__doc__)
    parser.add_argument("parser", choices=CHECKS)
    parser.add_argument("--seconds", type=int, default=600)
    given, for_libfuzzer = parser.parse_known_args()  # Such as a saved input, to run it alone.
    options = [f"-max_total_time={given.seconds}", "-max_len=400", "-timeout=30", *for_libfuzzer]
    atheris.Setup([sys.argv[0], *options], CHECKS[given.parser])
    atheris.Fuzz()


if __name__ == "__main__":
    main()
