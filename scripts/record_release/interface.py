"""A release's interface as one flat list, and the ways in which a later one can break it.

Each entry has a name, in which " > " leads from a thing to its part: `tool write > path`, `mem search > --limit`,
`result of tool search > results > title`. Its traits are `type`, `default`, `required`, `choices` and `code`; one that
is empty or false is left out.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from .programs import Json, Programs
from .tour import Tour

Interface = dict[str, Json]

_PART = " > "
_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


def describe(programs: Programs) -> Interface:
    """The interface of the programs, whose home must be empty."""
    tour = Tour(programs)
    tour.take()
    found: Interface = programs.another_user("introspect").introspect()

    for tool in tour.tools:
        found[f"tool {tool['name']}"] = {}
        found.update(_arguments(f"tool {tool['name']}", tool["inputSchema"]))
    for situation, code in tour.errors.items():
        found[f"error for {situation}"] = {"code": code}
    for source, results in tour.results.items():
        found.update(_result_keys(f"result of {source}", results))
    return {name: {trait: value for trait, value in found[name].items() if value} for name in sorted(found)}


def _arguments(owner: str, schema: Json) -> Iterator[tuple[str, Json]]:
    for key, argument in schema.get("properties", {}).items():
        name = owner + _PART + key
        traits = {"type": argument.get("type"), "default": argument.get("default"), "choices": argument.get("enum")}
        yield name, traits | {"required": key in schema.get("required", [])}
        yield from _arguments(name, argument.get("items", argument))


def _result_keys(name: str, values: list[object]) -> Iterator[tuple[str, Json]]:
    """An entry for the values that were seen in one place, and one for each key of theirs or of their items."""
    types = {_JSON_TYPES[type(value)] for value in values if value is not None}
    items = [item for value in values if isinstance(value, list) for item in value]
    types |= {f"array of {_JSON_TYPES[type(item)]}" for item in items if item is not None}
    if items:
        types.discard("array")
    yield name, {"type": " or ".join(sorted(types))}

    objects = [value for value in values + items if isinstance(value, dict)]
    for key in {key for found in objects for key in found}:
        yield from _result_keys(name + _PART + key, [found[key] for found in objects if key in found])


def save(interface: Interface, file: Path) -> None:
    """As JSON with one entry to a line, so that two releases can be compared with `diff`."""
    lines = [f"  {json.dumps(name)}: {json.dumps(traits)}" for name, traits in interface.items()]
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def breaks(released: Interface, current: Interface) -> list[str]:
    """A sentence for each change that could stop a program written against `released`."""
    found = []
    for name, traits in released.items():
        if name in current:
            found += [f"{name}: {change}" for change in _changes(traits, current[name])]
        else:
            found.append(f"{name}: it is gone")
    for name, traits in current.items():
        owner = name.rpartition(_PART)[0]
        # A new tool or command may require what it likes. A setting has no owner: everyone would have to set it.
        if name not in released and traits.get("required") and (owner in released or not owner):
            found.append(f"{name}: it is new, and required")
    return found


def _changes(old: Json, new: Json) -> Iterator[str]:
    if new.get("required") and not old.get("required"):
        yield "it has become required"
    # No old caller left out a required argument, so none can depend on the default that it gains.
    if not old.get("required") and new.get("default") != old.get("default"):
        yield f"its default was {old.get('default')!r}, and is {new.get('default')!r}"
    for trait in ("type", "code"):
        # A key that was only ever seen as null has no type, and a list that was only seen empty may gain items.
        gained_items = old.get(trait) == "array" and new.get(trait, "").startswith("array of")
        if trait in old and new.get(trait) != old[trait] and not gained_items:
            yield f"its {trait} was {old[trait]}, and is {new.get(trait)}"
    if "choices" in new:
        if "choices" not in old:
            yield "it took any value, and now takes only some"
        elif lost := [choice for choice in old["choices"] if choice not in new["choices"]]:
            yield f"it no longer takes {', '.join(lost)}"
