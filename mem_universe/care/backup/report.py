"""What a check of a store or a backup found."""

from dataclasses import asdict, dataclass, field

from mem_universe.errors import Invalid
from mem_universe.memory import Json


class Damaged(Invalid):
    """A backup that is not as it was written."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"the backup is damaged: {cause}.")


@dataclass
class Report:
    """`unchecked` are the commits whose kind of signature cannot be checked here."""

    checked: str
    objects: int = 0
    commits: int = 0
    with_state: bool = False
    signers: list[Json] = field(default_factory=list)
    unsigned: list[Json] = field(default_factory=list)
    unchecked: list[Json] = field(default_factory=list)
    problems: list[Json] = field(default_factory=list)
    warning: str = ""

    def fail(self, kind: str, message: str, mend: str) -> None:
        """`kind` is damage, signature or untrusted."""
        self.problems.append({"kind": kind, "message": message.encode(errors="replace").decode(), "mend": mend})

    def as_json(self) -> Json:
        return {"ok": not self.problems} | {key: value for key, value in asdict(self).items() if value != ""}
