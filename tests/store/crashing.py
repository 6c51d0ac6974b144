"""Run as a program: for each number on stdin, make one change to a home and die at that system call of it.

With the argument `sync`, the change is followed by a round of sync, and only the steps that last are counted.
With `group`, it is made by several writers who share their fsyncs.
"""

import functools
import itertools
import os
import signal
import sys
import time
from pathlib import Path

from mem_universe.store.git import Git
from tests.support import Local, together

CHANGE = [
    {"op": "write", "path": "shared/a.md", "content": "new"},
    {"op": "write", "path": "shared/deep/er/b.md", "content": "new"},
    {"op": "delete", "path": "shared/gone/c.md"},
]
# The same in the end, by way of texts that never reach the working files. It has objects enough for a pack.
_TEXTS = itertools.pairwise(["old", "first", "second", "third", "new"])
GROUP = [{"op": "edit", "path": "shared/a.md", "old": old, "new": new} for old, new in _TEXTS] + CHANGE[1:]
STEPS = ("open", "write", "pwrite", "fsync", "replace", "link", "unlink", "mkdir", "rmdir")


def as_a_group(agent, operations):
    """Each operation is a call of its own."""
    calls = [functools.partial(agent.batch, operations=[operation]) for operation in operations]
    return together(agent, *calls)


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


def interrupt_sync(step, fault):
    """Have `fault` happen just before the `step`th thing that lasts: a rename, or a git command that writes."""
    numbers = itertools.count(1)

    def counted(real, counts):
        def call(*arguments, **options):
            if counts(*arguments) and next(numbers) == step:
                fault()
            return real(*arguments, **options)

        return call

    # The steps that place the store's own objects are those of any write.
    os.replace = counted(os.replace, lambda _, target: ".git/objects/" not in str(target))
    Git.run = counted(Git.run, lambda _, command, *__: command in ("fetch", "unpack-objects", "push"))


def die():
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    # With one time, each run makes the same commit. Else its id, and so whether its folder must be made, would vary.
    time.time = itertools.repeat(time.time()).__next__
    for line in sys.stdin:
        step, home = line.rstrip("\n").split(" ", 1)
        if not os.fork():
            agent = Local(Path(home), MEM_STAMPS="off")
            if syncing := sys.argv[1:] == ["sync"]:
                interrupt_sync(int(step), die)
            else:
                interrupt(setattr, int(step), die, leaves_a_trace)
            if sys.argv[1:] == ["group"]:
                as_a_group(agent, GROUP)
            else:
                agent.batch(operations=CHANGE)
            os.close(os.open(f"{home}/acknowledged", os.O_CREAT))
            if syncing:
                agent.memory.sync()
                os._exit(0)
            agent.memory.close()
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
