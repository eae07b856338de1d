"""The command socket's messages, one JSON object a line, and where the socket lives.

Clients import this, so it uses the standard library alone.
"""

import json
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hal.errors import SkitterError

VERSION = 1
MAX_REASON_LETTERS = 200
MAX_REQUEST_BYTES = 4096
SERVICE_SOCKET = Path("/run/skitter/control.sock")

# Each request's fields, with the value that an absent one takes.
REQUESTS: dict[str, dict[str, float | str]] = {
    "status": {},
    "stand": {},
    "drive": {"vx": 0.0, "vy": 0.0, "yaw_rate": 0.0},
    "stop": {},
    "sit": {},
    "estop": {"reason": "asked by a client"},
    "reset": {},
    "policy": {"source": ""},
}


class BadRequest(SkitterError):
    pass


@dataclass(frozen=True, slots=True)
class Request:
    name: str
    fields: dict[str, Any] = field(default_factory=dict)


def home_expanded(path: str | Path) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  Path's own raises for an unknown ~name.


def user_folder() -> Path:
    """Where a controller that was started by hand keeps its socket and recordings."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "skitter"


def socket_path(chosen: str | Path | None = None, configured: Path | None = None) -> Path:
    """Both ends look in the same places. The service's folder exists only while the service runs."""
    if named := chosen or os.environ.get("SKITTER_SOCKET") or configured:
        return Path(named)
    return SERVICE_SOCKET if SERVICE_SOCKET.parent.is_dir() else user_folder() / SERVICE_SOCKET.name


def encode(message: dict[str, Any]) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def parse_request(line: bytes) -> Request:
    """Raises `BadRequest`, and nothing else, whatever the bytes are."""
    if len(line) > MAX_REQUEST_BYTES:
        raise BadRequest(f"a request may have at most {MAX_REQUEST_BYTES} bytes")
    try:
        data = json.loads(line.decode("utf-8-sig"))
    except ValueError as error:
        raise BadRequest(f"not JSON: {error}") from None
    if not isinstance(data, dict) or any(isinstance(value, dict | list) for value in data.values()):
        raise BadRequest('a request is one object, with nothing nested in it, such as {"request": "status"}')
    name = data.pop("request", None)
    if name not in REQUESTS:
        raise BadRequest(f"unknown request {name!a:.40}; use {', '.join(REQUESTS)}")
    defaults = REQUESTS[name]
    for key, value in data.items():
        if key not in defaults:
            raise BadRequest(f"{name} has no field {key!a:.40}; it takes {', '.join(defaults) or 'none'}")
        if key == "reason":
            value = as_reason(value)
        data[key] = _text(key, value) if isinstance(defaults[key], str) else _number(key, value)
    return Request(name, defaults | data)


def as_reason(cause: object) -> str:
    """One short, printable line. An emergency stop is never refused for its wording."""
    return "".join(letter if letter.isprintable() else " " for letter in str(cause)[:MAX_REASON_LETTERS])


def _text(key: str, value: object) -> str:
    # It will reach other people's terminals, the journal and the recording.
    if not isinstance(value, str) or not value.isprintable():
        raise BadRequest(f"{key} must be one line of printable text")
    return value


def _number(key: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) <= sys.float_info.max:
        raise BadRequest(f"{key} must be a finite number")
    return float(value)
