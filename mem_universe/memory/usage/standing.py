"""How ratings bear on a note's rank. docs/tending.md gives the same numbers, and `make bench ARGS=ratings` tries them.

Each token has one voice on a note: its latest rating, and how often it went on from a pointer to read the note. Rating
again only replaces that voice, so no token can pump a note.
"""

from collections.abc import Iterable
from typing import NamedTuple

# Stands for the owner in person, who is not one of the agents that may share the owner's token. No token has this id.
CONSOLE = "(console)"
# A rating is one point, up or down, and all points together count no further than this. The owner's has them all.
MOST_POINTS = 3
MOST_FOLLOWS = 4
_POINTS_FOR_A_FOLLOW = 0.125
_GAIN_FOR_A_POINT = 0.03
_LOSS_FOR_A_POINT = 0.1


class Vote(NamedTuple):
    """One voice on one note. `rating` is 1, -1, or 0 if it has only followed pointers. `version` is what it rated.

    A scoped token's is not `shared`, and counts only in its own ranking.
    """

    path: str
    voter: str
    name: str
    shared: bool
    rating: int
    rated: float
    version: str
    reason: str
    follows: int

    def objects_to(self, version: str) -> bool:
        """A complaint is about one text, so mending the note ends it."""
        return self.rating < 0 and self.version == version


class Standing(NamedTuple):
    """What the votes on a note add up to. `confirmed` is when it was last said to have helped."""

    points: float = 0
    confirmed: float = 0

    @classmethod
    def of(cls, votes: Iterable[Vote], version: str) -> "Standing":
        points = confirmed = 0.0
        for vote in votes:
            weight = MOST_POINTS if vote.voter == CONSOLE else 1
            if vote.objects_to(version):
                points -= weight  # That it read the note first does not soften this.
                continue
            points += vote.follows * _POINTS_FOR_A_FOLLOW
            if vote.rating > 0:
                points += weight
                confirmed = max(confirmed, vote.rated)
        return cls(min(max(points, -MOST_POINTS), MOST_POINTS), confirmed)

    @property
    def factor(self) -> float:
        """For a note's score in a pack. A wrong note costs more than a missing one, so a loss is larger than a gain."""
        return 1 + self.points * (_GAIN_FOR_A_POINT if self.points > 0 else _LOSS_FOR_A_POINT)

    @property
    def search_factor(self) -> float:
        """For its score in a search, where it only settles near ties."""
        return 1 + self.points * _GAIN_FOR_A_POINT

    @property
    def misleads(self) -> bool:
        """Whether it stays out of prompts' packs, however well it matches."""
        return self.points <= -MOST_POINTS
