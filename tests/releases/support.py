"""The recorded releases, and today's programs to hold against them."""

import json
import os
import signal
from pathlib import Path
from unittest import mock

from typer.testing import CliRunner

from mem_universe.cli import app
from scripts.record_release import introspect
from scripts.record_release.programs import Programs
from tests.support import BIN

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/facts.json"))
assert RELEASES, "no release is recorded, so nothing would be guarded"


class InProcess(Programs):
    """Runs `mem` commands in this process: starting Python for each would triple the cost. Servers are real."""

    def mem(self, *arguments, stdin="", status=0):
        on_terminate = signal.getsignal(signal.SIGTERM)  # Some commands set a handler of their own.
        try:
            with mock.patch.dict(os.environ, self.environment, clear=True):
                done = CliRunner().invoke(app, [*map(str, arguments), "--json"], stdin, catch_exceptions=False)
        finally:
            signal.signal(signal.SIGTERM, on_terminate)
        assert done.exit_code == status, done.output
        # The runner prints a failure's message on standard output, after the JSON.
        result, _ = json.JSONDecoder().raw_decode(done.stdout)
        return result

    def introspect(self):
        with mock.patch.dict(os.environ, self.environment, clear=True):
            return json.loads(json.dumps(introspect.entries()))


def current_programs(folder):
    return InProcess(BIN, folder)
