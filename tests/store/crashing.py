"""Run as a program: for each number on stdin, make one change to a home and die at that system call of it."""

import os
import signal
import sys
from pathlib import Path

from tests.support import Local

CHANGE = [
    {"op": "write", "path": "shared/a.md", "content": "new"},
    {"op": "write", "path": "shared/deep/er/b.md", "content": "new"},
    {"op": "delete", "path": "shared/gone/c.md"},
]
STEPS = ("open", "write", "pwrite", "fsync", "replace", "link", "unlink", "mkdir", "rmdir")


def leaves_a_trace(name, arguments):
    """Whether the next process could tell that this call was made. If not, a kill before it is as one after it."""
    return name != "fsync" and (name != "open" or bool(arguments[1] & os.O_CREAT))


def can_meet_a_full_disk(name, arguments):
    return name == "fsync" or leaves_a_trace(name, arguments)


def interrupt(patch, step, fault, counts):
    """Have `fault` happen just before the `step`th call to the disk of those that `counts` accepts."""
    calls = []

    def counted(name, real):
        def call(*arguments, **options):
            if counts(name, arguments):
                calls.append((name, arguments))
                if len(calls) == step:
                    fault()
            return real(*arguments, **options)

        return call

    for name in STEPS:
        patch(os, name, counted(name, getattr(os, name)))
    return calls


if __name__ == "__main__":
    for line in sys.stdin:
        step, home = line.rstrip("\n").split(" ", 1)
        if not os.fork():
            agent = Local(Path(home), MEM_STAMPS="off")
            interrupt(setattr, int(step), lambda: os.kill(os.getpid(), signal.SIGKILL), leaves_a_trace)
            agent.batch(operations=CHANGE)
            os.close(os.open(f"{home}/acknowledged", os.O_CREAT))
            agent.memory.close()
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
