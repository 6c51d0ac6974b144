"""A function's arguments as a compact JSON schema, and loosely typed input checked against them."""

import functools
import inspect
import itertools
import json
import re
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_origin

import pydantic

from mem_universe.errors import Invalid, TooLarge

MAX_JSON_VALUES = 100_000
MAX_SHORT_ARGUMENT = 10_000
# These have limits of their own, or are cut to size where they are used.
_MAY_BE_LONG = ("content", "old", "new", "query", "task", "project", "message", "operations", "files")
_PATHS = ("path", "to", "id", "prefix")
# A string, or a mark before a value. A string that never closes matches too, or each quote in it would be tried anew.
_STRING_OR_MARK = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[,\[{]', re.DOTALL)
_CONFIG = pydantic.ConfigDict(extra="forbid")


def has_too_many_values(text: str) -> bool:
    """Whether JSON is too costly to parse: each `{}` takes 2 bytes to send, and 64 to hold. Keys count too."""
    if len(text) <= MAX_JSON_VALUES:
        return False
    return any(itertools.islice(_STRING_OR_MARK.finditer(text), MAX_JSON_VALUES, None))


def _listed(value: object) -> object:
    """Some clients send a list as a JSON string."""
    if isinstance(value, str) and has_too_many_values(value):
        raise TooLarge(f"a list may hold {MAX_JSON_VALUES:,} JSON values. Split it.")
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise ValueError("it is a string that is not a JSON list") from None


JsonList = Annotated[list[dict[str, Any]], pydantic.BeforeValidator(_listed)]
_TYPES = {str: "string", int: "integer", bool: "boolean"}


class Arguments:
    """The parameters of `function` after the first `skip`. `Annotated[type, {...}]` adds to a parameter's schema."""

    def __init__(self, name: str, function: Callable[..., object], skip: int = 1) -> None:
        self._name = name
        self._parameters = {found.name: found for found in list(inspect.signature(function).parameters.values())[skip:]}

    def schema(self) -> dict[str, Any]:
        properties = {}
        for name, parameter in self._parameters.items():
            kind, *extras = (
                get_args(parameter.annotation)
                if get_origin(parameter.annotation) is Annotated
                else [parameter.annotation]
            )
            schema: dict[str, Any] = {"type": _TYPES.get(kind, "array")}
            if parameter.default and parameter.default is not parameter.empty:
                schema["default"] = parameter.default
            for extra in extras:
                schema |= extra if isinstance(extra, dict) else {}
            properties[name] = schema
        required = [name for name, parameter in self._parameters.items() if parameter.default is parameter.empty]
        return {"type": "object", "properties": properties} | ({"required": required} if required else {})

    @functools.cached_property
    def _model(self) -> type[pydantic.BaseModel]:
        fields: dict[str, Any] = {
            name: (parameter.annotation, ... if parameter.default is parameter.empty else parameter.default)
            for name, parameter in self._parameters.items()
        }
        return pydantic.create_model(self._name, __config__=_CONFIG, **fields)

    def check(self, given: dict[str, Any]) -> dict[str, Any]:
        """The arguments as their types. Null, and an empty string for an optional one, mean absent."""
        values = {}
        for name, value in given.items():
            parameter = self._parameters.get(name)
            if value is None or (value == "" and parameter and parameter.default is not parameter.empty):
                continue
            if isinstance(value, str) and len(value) > MAX_SHORT_ARGUMENT and name not in (*_MAY_BE_LONG, *_PATHS):
                raise TooLarge(f"{name[:60]} has {len(value):,} characters, and may have {MAX_SHORT_ARGUMENT:,}.")
            values[name] = str(value) if type(value) is int and parameter and parameter.annotation is str else value
        try:
            return dict(self._model.model_validate(values).__dict__)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            name = ".".join(map(str, first["loc"]))[:60]
            if first["type"] == "missing":
                raise Invalid(f"{self._name} needs {name}.") from None
            if first["type"] == "extra_forbidden":
                raise Invalid(
                    f"{self._name} has no argument {name}. It takes: {', '.join(self._parameters) or 'none'}."
                ) from None
            raise Invalid(f"{name} is wrong: {first['msg'].removeprefix('Value error, ').lower()}.") from None
