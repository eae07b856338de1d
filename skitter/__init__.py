"""The documented Python interface. Names are imported when first used, so that importing this is quick."""

import importlib
from typing import Any

_HOMES = {
    "Client": "controller.client",
    "RequestRefused": "controller.client",
    "SkitterError": "hal.errors",
    "Unreachable": "controller.client",
    "load_policy": "policies.policy",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
