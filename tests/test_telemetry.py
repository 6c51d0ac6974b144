"""Nothing leaves the machine, and onnxruntime would send telemetry unless it is told not to before its import."""

import os
import subprocess
import sys

import pytest

from tests.support import ROOT

# Prints the setting at the moment when the first library that may load onnxruntime is asked for, and stops there.
WATCH = """
import os, runpy, sys

class Watch:
    def find_spec(self, name, *_):
        if name in ("onnxruntime", "torch", "transformers"):
            print(os.environ["ORT_DISABLE_TELEMETRY"], flush=True)
            os._exit(0)

sys.meta_path.insert(0, Watch())
"""
SCRIPTS = [path.name for path in (ROOT / "scripts").glob("*.py") if "onnxruntime" in path.read_text()]


@pytest.mark.parametrize(
    "code", ["import mem_universe, onnxruntime", *(f"runpy.run_path('scripts/{name}')" for name in SCRIPTS)]
)
def test_telemetry_is_off_before_onnxruntime_is_imported(code):
    env = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    done = subprocess.run([sys.executable, "-c", WATCH + code], env=env, cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "1\n", done.stderr
