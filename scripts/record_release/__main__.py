"""Usage: python -m scripts.record_release BIN_FOLDER TARGET_FOLDER"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from . import home, interface, local_paths
from .programs import Programs


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.record_release", description="Record a release.")
    parser.add_argument("bin", type=Path, help="the folder that holds the release's mem, mem-server and python")
    parser.add_argument("target", type=Path, help="a new folder, such as tests/releases/<commit>")
    arguments = parser.parse_args()
    installed, target = arguments.bin.absolute(), arguments.target
    if missing := [name for name in ("mem", "mem-server", "python") if not (installed / name).exists()]:
        sys.exit(f"{installed} has no {', '.join(missing)}. Give the bin folder of the release's virtual environment.")
    if target.exists():
        sys.exit(f"{target} exists, and a release's record never changes. Name a new folder.")

    with tempfile.TemporaryDirectory() as scratch:
        record = Path(scratch, "record")
        record.mkdir()
        home.record(Programs(installed, Path(scratch, "sample")), record)
        interface.save(interface.describe(Programs(installed, Path(scratch, "tour"))), record / "interface.json")
        if found := local_paths.find(record, [scratch, str(installed.parent)]):
            sys.exit(f"Nothing was recorded, because a path of this machine is in: {', '.join(found)}")
        shutil.copytree(record, target)
    print(f"Recorded the release in {target}.")


main()
