"""Skill packages: a folder under `shared/skills/` with a SKILL.md, kept byte for byte."""

from mem_universe.skills.packages import MAIN, archive, description, listing, load, put

__all__ = ["MAIN", "archive", "description", "listing", "load", "put"]
