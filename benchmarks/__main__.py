"""`make bench`: runs the parts that are named, or all of them."""

import argparse
import os
import platform
from collections.abc import Callable
from pathlib import Path

from benchmarks import histories, parsers, quality, speed, stress
from benchmarks.notes import Writer, read_sets

_NEED_SETS = ("search", "recall", "secrets")


def main() -> None:
    parts: dict[str, Callable[[], None]] = {
        "search": lambda: quality.search(sets, model),
        "recall": lambda: quality.recall(sets, model),
        "secrets": lambda: quality.secrets(sets),
        "parsers": parsers.growth,
        "peer": lambda: speed.against_peer(Writer(sets)),
        "growth": lambda: speed.growth(Writer(sets), given.largest),
        "meaning": lambda: speed.with_meaning(Writer(sets), model),
        "history": lambda: speed.history(Writer(sets)),
        "import": lambda: speed.importing(Writer(sets)),
        "crowd": lambda: stress.crowd(Writer(sets)),
        "sync": lambda: histories.play(given.histories),
        "kills": lambda: stress.kills(Writer(sets), given.kills),
    }
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--sets", type=Path, help="a folder of retrieval sets")
    parser.add_argument("--model", default="", help="a model's folder or hub id, to measure search by meaning too")
    parser.add_argument("--largest", type=int, default=100_000, help="the most notes in `growth`")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--histories", type=int, default=300, help="how many seeded histories `sync` plays")
    given = parser.parse_args()
    sets = read_sets(given.sets) if given.sets else {}
    model = os.path.abspath(given.model) if os.path.isdir(given.model) else given.model
    if given.sets and not sets:
        parser.error(f"no folder in {given.sets} has a corpus.jsonl")
    if unknown := set(given.parts) - parts.keys():
        parser.error(f"there is no part {unknown.pop()}")
    print(f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}")
    for name in given.parts or parts:
        if name in _NEED_SETS and not sets:
            print(f"\nSkipped {name}: it needs SETS=<folder of retrieval sets>.")
        elif name == "meaning" and not model:
            print("\nSkipped meaning: it needs MODEL=<folder or hub id>.")
        else:
            parts[name]()


if __name__ == "__main__":
    main()
