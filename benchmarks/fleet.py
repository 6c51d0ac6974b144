"""Many agents at once: how much gets done, and how long each tool waits. A lost write ends the run with an error."""

import collections
import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from benchmarks.clients import Client, Http, Stdio
from benchmarks.notes import Writer
from benchmarks.report import table
from benchmarks.systems import BIN, Ours
from benchmarks.writes import Writes

CLIENTS = 32
_ROUNDS, _ROUND_SECONDS = 5, 3
_CROWD_CALLS = 5000


def _rate(clients: Sequence[Client], call: Callable[[Client], object]) -> float:
    """Calls a second, where each client sends its next as soon as it has an answer."""
    start = time.perf_counter()

    def work(client: Client) -> int:
        calls = 0
        while time.perf_counter() < start + _ROUND_SECONDS:
            call(client)
            calls += 1
        return calls

    with ThreadPoolExecutor(len(clients)) as pool:
        calls = sum(pool.map(work, clients))
    return calls / (time.perf_counter() - start)


def throughput(writer: Writer) -> None:
    """One client and many take turns, so that both meet the same noise, and a store of about the same size."""
    writes, rows = Writes(writer), []
    calls: dict[str, Callable[[Client], object]] = {
        "searches": lambda client: client.call("search", query=writer.random.choice(writer.questions)),
        "writes": writes.new_note,
    }
    with Ours(writer.notes(1000)) as ours:
        clients = [ours.connect() for _ in range(CLIENTS)]
        for name, call in calls.items():
            _rate(clients[:1], call)  # To warm up.
            rounds = [(_rate(clients[:1], call), _rate(clients, call)) for _ in range(_ROUNDS)]
            one, many = map(statistics.median, zip(*rounds, strict=True))
            rows.append([name, round(one), round(many), f"{many / one:.2f}"])
        lost = writes.lost(ours)
    table("Calls a second, at 1,000 notes", ["", "one client", f"{CLIENTS} clients", "ratio"], rows)
    if lost:
        raise SystemExit(f"{lost} acknowledged writes are lost.")


def crowd(writer: Writer) -> None:
    """Of ten calls, four are searches, two reads, one a list, one a prompt's hook, one a new note and one an append."""
    writes = Writes(writer)

    def search(client: Client) -> None:
        client.call("search", query=writer.random.choice(writer.questions))

    def read(client: Client) -> None:
        client.call("read", path=writer.path(writer.random.randrange(1000)))

    def list_(client: Client) -> None:
        client.call("list", prefix=f"shared/notes/topic-{writer.random.randrange(100)}")

    def hook(client: Client) -> None:
        assert isinstance(client, Http)
        event = {"hook_event_name": "UserPromptSubmit", "session_id": str(id(client)), "cwd": "/work/project"}
        client.post("/hook", event | {"prompt": writer.random.choice(writer.questions)})

    shares: list[tuple[str, Callable[[Client], None], int]] = [("search", search, 4), ("read", read, 2)]
    shares += [("list", list_, 1), ("write", writes.new_note, 1), ("write", writes.append, 1), ("hook", hook, 1)]
    mix = [(tool, call) for tool, call, tenths in shares for _ in range(tenths)]
    numbers = iter(range(_CROWD_CALLS))
    times = collections.defaultdict[tuple[type, str], list[float]](list)

    def work(client: Client) -> None:
        own_mix = [(tool, call) for tool, call in mix if tool != "hook" or isinstance(client, Http)]
        for _ in numbers:
            (tool, call), start = writer.random.choice(own_mix), time.perf_counter()
            call(client)
            times[type(client), tool].append(1000 * (time.perf_counter() - start))

    with Ours(writer.notes(1000)) as ours:
        with ours.spawn(BIN / "mem-server", piped=True) as one, ours.spawn(BIN / "mem-server", piped=True) as two:
            clients: list[Client] = [Stdio(one), Stdio(two), *(ours.connect() for _ in range(CLIENTS))]
            start = time.perf_counter()
            with ThreadPoolExecutor(len(clients)) as pool:
                list(pool.map(work, clients))
            rate = _CROWD_CALLS / (time.perf_counter() - start)
        lost = writes.lost(ours)
    # A stdio server has one client, who waits in no line. Taken together with the others, it would halve the medians.
    rows = []
    for (kind, name), tool in itertools.product([(Http, "HTTP"), (Stdio, "stdio")], dict(mix)):
        if taken := times[kind, tool]:
            median, slowest = statistics.median(taken), statistics.quantiles(taken, n=100, method="inclusive")[-1]
            ratio = median / statistics.median(times[kind, "search"])
            rows.append([name, tool, f"{len(taken):,}", round(median), round(slowest), f"{ratio:.2f}"])
    header = ["over", "call", "calls", "median, ms", "99th percentile, ms", "median against a search's"]
    table(f"{CLIENTS} clients and two stdio servers: {rate:.0f} calls a second, {lost} writes lost", header, rows)
    if lost:
        raise SystemExit(1)
