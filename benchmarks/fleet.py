"""Many agents at once: how much gets done, and how long each tool waits. A lost write ends the run with an error."""

import collections
import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from benchmarks.clients import Client, Stdio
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
    """Half searches, a fifth reads, a tenth lists, and a fifth writes, of which half append to one note."""
    writes = Writes(writer)

    def search(client: Client) -> None:
        client.call("search", query=writer.random.choice(writer.questions))

    def read(client: Client) -> None:
        client.call("read", path=writer.path(writer.random.randrange(1000)))

    def list_(client: Client) -> None:
        client.call("list", prefix=f"shared/notes/topic-{writer.random.randrange(100)}")

    shares: list[tuple[str, Callable[[Client], None], int]] = [
        ("search", search, 5),
        ("read", read, 2),
        ("list", list_, 1),
    ]
    shares += [("write", writes.new_note, 1), ("write", writes.append, 1)]
    mix = [(tool, call) for tool, call, tenths in shares for _ in range(tenths)]
    calls = itertools.islice(itertools.cycle(mix), _CROWD_CALLS)
    times = collections.defaultdict[str, list[float]](list)

    def work(client: Client) -> None:
        for tool, call in calls:
            start = time.perf_counter()
            call(client)
            times[tool].append(1000 * (time.perf_counter() - start))

    with Ours(writer.notes(1000)) as ours:
        with ours.spawn(BIN / "mem-server", piped=True) as one, ours.spawn(BIN / "mem-server", piped=True) as two:
            clients: list[Client] = [Stdio(one), Stdio(two), *(ours.connect() for _ in range(CLIENTS))]
            start = time.perf_counter()
            with ThreadPoolExecutor(len(clients)) as pool:
                list(pool.map(work, clients))
            rate = _CROWD_CALLS / (time.perf_counter() - start)
        lost = writes.lost(ours)
    medians = {tool: statistics.median(times[tool]) for tool, _ in mix}
    slow = {tool: statistics.quantiles(times[tool], n=100)[-1] for tool in medians}
    rows = [
        [tool, f"{len(times[tool]):,}", round(median), round(slow[tool]), f"{median / medians['search']:.2f}"]
        for tool, median in medians.items()
    ]
    header = ["tool", "calls", "median, ms", "99th percentile, ms", "median against a search's"]
    table(f"{CLIENTS} clients and two stdio servers: {rate:.0f} calls a second, {lost} writes lost", header, rows)
    if lost:
        raise SystemExit(1)
