"""Read TOML into validated tables, with one line for whatever is wrong."""

import difflib
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from swarm_core.errors import InputError


class Table(BaseModel):
    """A TOML table that refuses keys it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and cls.model_config["extra"] == "forbid":
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(unknown("key", key, cls.model_fields))
        return given


SomeTable = TypeVar("SomeTable", bound=Table)


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """The complaint about a mistyped name, with the likely one."""
    spellings = {choice.lower(): choice for choice in known}
    if close := difflib.get_close_matches(name.lower(), spellings, n=1):
        return f"unknown {kind} {name!r}; did you mean {spellings[close[0]]!r}?"
    return f"unknown {kind} {name!r}; choose from {', '.join(spellings.values()) or 'none'}"


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


def validate(table: type[SomeTable], given: dict[str, Any], source: str) -> SomeTable:
    try:
        return table.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(part for part in first["loc"] if isinstance(part, str))
        message = first["msg"].removeprefix("Value error, ")
        if first["type"] not in ("value_error", "missing"):
            message += f", not {first['input']!r}"
        raise InputError(": ".join(filter(None, [source, key, message]))) from None
