"""Whether search finds the right note, whether recall brings it and knows when to bring none, and false alarms."""

import contextlib
import posixpath
from collections.abc import Iterator
from statistics import mean

from benchmarks.clients import ToolError
from benchmarks.notes import Question, RetrievalSet
from benchmarks.report import interleaved, table
from benchmarks.systems import Baseline, Ours, Peer, Server, System
from mem_universe.note.secrets import Scanner

Sets = dict[str, RetrievalSet]


def _recall_at_5(system: System, question: Question) -> float:
    try:
        return question.recall(system.search(question.query, question.prefix, 5))
    except ToolError:
        if isinstance(system, Ours):
            raise
        return 0  # The peer reads some punctuation as query syntax.


def search(sets: Sets, model: str) -> None:
    def rows() -> Iterator[list[object]]:
        for name, found in sets.items():
            with contextlib.ExitStack() as stack:
                systems: list[System] = [stack.enter_context(Ours(found.notes))]
                systems += [stack.enter_context(Ours(found.notes, model))] if model else []
                systems += [stack.enter_context(kind(found.notes)) for kind in (Peer, Baseline)]
                for system in systems:
                    if isinstance(system, Server):
                        system.reconnect()
                scores = [[_recall_at_5(system, question) for system in systems] for question in found.questions]
            yield [name, f"{len(found.notes):,}", f"{len(scores):,}", *map(float, map(mean, zip(*scores, strict=True)))]

    header = ["set", "notes", "queries", "keyword", *(["with meaning"] if model else []), Peer.name, Baseline.name]
    table("Recall@5", header, rows())


def _in_project(path: str) -> str:
    return "shared/projects/" + "/".join(path.split("/")[-2:])


def recall(sets: Sets, model: str) -> None:
    """`locomo` with each conversation as a project. The Python FAQ's questions have nothing to do with it."""
    if not {"locomo", "pyfaq-en"} <= sets.keys():
        return print("\nRecall is measured on the sets locomo and pyfaq-en, which were not given.")
    notes = {_in_project(path): text for path, text in sets["locomo"].notes.items()}
    questions = [
        Question(asked.query, list(map(_in_project, asked.relevant)), posixpath.basename(asked.prefix.rstrip("/")))
        for asked in sets["locomo"].questions
    ]

    def row(model: str) -> list[object]:
        with Ours(notes, model) as ours:
            call = ours.client.call
            held = [q.recall(call("recall", task=q.query, project=q.prefix)["sources"]) for q in questions]
            empty = [100.0 * (not call("recall", task=q.query)["sources"]) for q in sets["pyfaq-en"].questions]
            times = interleaved(
                {
                    "recall": lambda q: call("recall", task=q.query, project=q.prefix),
                    "search": lambda q: call("search", query=q.query, project=q.prefix),
                },
                questions[:300],
            )
        return ["with meaning" if model else "keyword", mean(held), mean(empty), times["recall"], times["search"]]

    header = ["mode", "relevant notes in the pack, %", "unrelated tasks with an empty pack, %", "recall, ms"]
    return table("Recall packs", [*header, "search, ms"], map(row, dict.fromkeys(["", model])))


def secrets(sets: Sets) -> None:
    scanner = Scanner(list, enabled=True)
    texts = [text for found in sets.values() for text in found.notes.values()]
    alarms = sum(bool(scanner.find(text.encode())) for text in texts)
    table("Secret filter", ["notes", "refused"], [[f"{len(texts):,}", alarms]])
