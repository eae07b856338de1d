"""TOML, JSON and XML from users' files, within the limits that docs/files.md states."""

import json
import re
import tomllib
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from hal.errors import SkitterError

MAX_MEGABYTES = {"TOML": 0.1, "URDF": 5, "JSON": 16}
MAX_DEPTH = 32
MAX_JOINTS = 300
# tomllib's time and memory grow with the square of a dotted key's length.
_DEEP_KEY = re.compile(rf"""(\. *[\w"'-]+ *){{{MAX_DEPTH}}}""")


def read_limited(path: Path, kind: str) -> bytes:
    """It stops at the limit, so a device or a film that is named by mistake costs nothing."""
    try:
        with path.open("rb") as file:
            content = file.read(_max_bytes(kind) + 1)
    except OSError as error:
        raise SkitterError(f"{path}: {error.strerror}") from None
    _require_small(content, kind, path)
    return content


def read_toml(path: Path) -> dict[str, Any]:
    try:
        text = _text(read_limited(path, "TOML"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SkitterError(f"{path}: not UTF-8 text (at line {line}); save it as UTF-8") from None
    try:
        return parse_toml(text, path)
    except ValueError as error:
        raise SkitterError(f"{path}: not valid TOML: {error}{_culprit(text, error)}") from None


def read_urdf_text(path: Path) -> str:
    """A UTF-8 file keeps its own text, by which a checkpoint knows its robot."""
    content = read_limited(path, "URDF")
    with suppress(UnicodeDecodeError):
        return _text(content)
    try:
        return ElementTree.tostring(parse_xml(content, path), encoding="unicode")
    except ValueError as error:
        raise SkitterError(f"{path}: {error}") from None


def parse_toml(text: str, source: object) -> dict[str, Any]:
    """Like the other parsers here, it leaves bad syntax to its caller, as a ValueError."""
    if _DEEP_KEY.search(text):
        raise _too_deep(source)
    return _shallow(tomllib.loads, text, source)


def parse_json(content: str | bytes, source: object) -> Any:
    _require_small(content, "JSON", source)
    return _shallow(json.loads, content, source)


def parse_xml(content: str | bytes, source: object) -> Element:
    """A URDF's root. Bytes are decoded as their byte-order mark or their declaration says."""
    _require_small(content, "URDF", source)
    try:
        root = _shallow(ElementTree.fromstring, content.lstrip(), source)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        hint = "" if content.isascii() else "; if that is at an accent, save the file as UTF-8"
        raise ValueError(f"not well-formed XML ({error}){hint}") from None
    if len(root.findall("{*}joint")) > MAX_JOINTS:
        raise SkitterError(f"{source}: more than {MAX_JOINTS} joints, the limit for a URDF")
    return root


def _text(content: bytes) -> str:
    return TextIOWrapper(BytesIO(content), "utf-8-sig").read()


def _culprit(text: str, error: ValueError) -> str:
    """Names what pasting from a page leaves: a no-break space or a curly quote looks right in an editor."""
    if place := re.search(r"line (\d+), column (\d+)", str(error)):
        letter = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not letter.isascii():
            return f"; retype the {unicodedata.name(letter, 'character').lower()} there"
    return ""


def _max_bytes(kind: str) -> int:
    return round(MAX_MEGABYTES[kind] * 1e6)


def _require_small(content: str | bytes, kind: str, source: object) -> None:
    if len(content) > _max_bytes(kind):
        raise SkitterError(f"{source}: larger than {MAX_MEGABYTES[kind]} MB, the limit for {kind}")


def _shallow(parse: Callable[[Any], Any], content: str | bytes, source: object) -> Any:
    try:
        document = parse(content)
    except RecursionError:
        raise _too_deep(source) from None
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        level = [inner for outer in level for inner in _inside(outer)]
    if level:
        raise _too_deep(source)
    return document


def _inside(value: object) -> Iterable[object]:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list | Element) else ()


def _too_deep(source: object) -> SkitterError:
    return SkitterError(f"{source}: nested more than {MAX_DEPTH} deep, which is the limit")
