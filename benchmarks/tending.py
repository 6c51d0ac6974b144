"""What ratings do to the hooks' packs, and what `mem tidy` finds and costs. docs/benchmarks.md has the terms."""

import json
import resource
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.clients import Http
from benchmarks.notes import Writer, read_notes, read_rows
from benchmarks.prompts import PromptSet, figures
from benchmarks.report import table
from benchmarks.systems import BIN, Ours

_MANY_NOTES = 10_000
# With three tokens that agree, ratings have their full effect.
_RATERS_MEASURED = (0, 1, 3)


def _mem(ours: Ours, *arguments: str) -> str:
    return subprocess.run([BIN / "mem", *arguments], env=ours.env, stdout=subprocess.PIPE, check=True).stdout.decode()


def _rate(client: Http, found: PromptSet, rows: list[dict[str, Any]]) -> None:
    """An agent sends each prompt, and rates every note of its pack by the labels."""
    for row in rows:
        for path, is_useful in found.outcome(client, row).items.items():
            client.call("rate", path=path, helped=is_useful)


def _before_and_after(ours: Ours, found: PromptSet) -> Iterator[list[object]]:
    tokens = [_mem(ours, "token", "create", f"rater{number}", "--role", "write").strip() for number in range(3)]
    halves = {"rated": found.prompts[0::2], "other": found.prompts[1::2]}
    for raters in range(len(tokens) + 1):
        if raters:
            _rate(Http(ours.port, tokens[raters - 1]), found, halves["rated"])
        if raters in _RATERS_MEASURED:
            ours.reconnect()
            for name, rows in halves.items():
                yield [raters, name, *figures([found.outcome(ours.client, row) for row in rows])]


def ratings(folder: Path) -> None:
    found = PromptSet(folder)
    with Ours(found.notes) as ours:
        header = ["tokens that rated", "half", "found", "known", "useful", "quiet"]
        table("Ratings", header, _before_and_after(ours, found))


def _tidied(notes: dict[str, str]) -> tuple[list[dict[str, Any]], float]:
    """The findings of the command on a store that is indexed already, and its CPU seconds."""
    with Ours(notes) as ours:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        findings = json.loads(_mem(ours, "tidy", "--json"))["findings"]
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return findings, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def tidy(folder: Path, writer: Writer) -> None:
    own, library = read_notes(folder / "notes.jsonl"), read_notes(folder / "library.jsonl")
    labels = {frozenset((pair["old"], pair["new"])): pair["kind"] for pair in read_rows(folder / "pairs.jsonl")}
    findings, seconds = _tidied(own | library)
    groups = [set(finding["paths"]) for finding in findings if finding["kind"] in ("duplicate", "overlapping")]
    listed = Counter(kind for pair, kind in labels.items() if any(pair <= group for group in groups))
    rows: list[list[object]] = [[kind, total, listed[kind]] for kind, total in Counter(labels.values()).items()]
    unlabelled = [group for group in groups if not any(pair <= group for pair in labels)]
    with_library = sum(not group.isdisjoint(library) for group in unlabelled)
    rows.append([f"unlabelled, among the {len(own):,} notes", "", len(unlabelled) - with_library])
    rows.append([f"unlabelled, with any of the library's {len(library):,}", "", with_library])
    table("Pairs that tidy lists", ["pairs", "in the set", "listed"], rows)

    many = own | library | writer.notes(max(_MANY_NOTES - len(own | library), 0))
    table("`mem tidy`", ["notes", "CPU seconds"], [(len(own | library), seconds), (len(many), _tidied(many)[1])])
