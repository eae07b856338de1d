"""Typed settings from TOML files, with errors that name the file, the key and the reason."""

import difflib
import re
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from hal.documents import parse_toml, read_toml
from hal.errors import SkitterError

Number = Annotated[float, Field(strict=True)]
"""30 or 30.0, but not true or "30"."""
NONE = "none"
"""Switches an optional setting off, since TOML has no null."""


class Settings(BaseModel):
    """Frozen settings that refuse unknown keys and suggest the nearest valid one."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                nearest = difflib.get_close_matches(key, cls.model_fields, n=1)
                hint = f"did you mean {nearest[0]!r}?" if nearest else f"use {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key {key!r}; {hint}")
        return data


def validate[Model: BaseModel](model: type[Model], data: Any, source: object) -> Model:
    """Check `data` against `model`; `source` says where it came from."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        reason = first["msg"].removeprefix("Value error, ")
        raise SkitterError(f"{source}: {key}: {reason}" if key else f"{source}: {reason}") from None


def changed[Model: BaseModel](settings: Model, changes: Mapping[str, Any], source: object) -> Model:
    """`changes` are nested as the settings are, or have dotted keys. What they leave out stays."""
    data = settings.model_dump()
    for path, value in changes.items():
        _merge(data, reduce(lambda inner, key: {key: inner}, reversed(path.split(".")), value))
    return validate(type(settings), data, source)


def override[Model: BaseModel](settings: Model, assignments: Iterable[str]) -> Model:
    """Apply `dotted.key=value` assignments. A value is TOML, but one word needs no quotes."""
    data = settings.model_dump()
    for assignment in assignments:
        key, _, value = assignment.partition("=")
        is_word = re.fullmatch(r"[A-Za-z][\w-]*", value) and value not in ("true", "false", "inf", "nan")
        try:
            _merge(data, parse_toml(f'{key}="{value}"' if is_word else assignment, "--set"))
        except ValueError:
            raise SkitterError(f"--set {assignment}: expected KEY=VALUE, with a value as in TOML") from None
    return validate(type(settings), data, "--set")


def _merge(data: dict[str, Any], changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        if isinstance(value, Mapping):
            if not isinstance(data.get(key), dict):
                data[key] = {}
            _merge(data[key], value)
        else:
            data[key] = None if isinstance(value, str) and value == NONE else value


def load_toml[Model: BaseModel](model: type[Model], path: Path) -> Model:
    return validate(model, read_toml(path), path)
