"""The documented Python interface. Names are imported when first used, so that importing this is quick."""

import importlib
from typing import Any

from hal.extras import how_to_get

_HOMES = {
    "Client": "controller.client",
    "RequestRefused": "controller.client",
    "SkitterError": "hal.errors",
    "Unreachable": "controller.client",
    "load_policy": "policies.policy",
    "load_robot": "hal.description",
    # The rest need the `train` extra.
    "CommandLimits": "policies.metadata",
    "Gait": "sim_training.gaits.gait",
    "Outcome": "sim_training.tasks.rewards",
    "PpoSettings": "sim_training.learners.ppo",
    "Settings": "hal.settings",
    "Task": "sim_training.tasks.task",
    "WalkingEnv": "sim_training.tasks.walking",
    "WalkingPpo": "sim_training.learners.ppo",
    "WalkingSettings": "sim_training.tasks.walking",
    "add_task": "sim_training.plugins",
    "find_task": "sim_training.tasks.catalogue",
    "make_vec": "sim_training.vector_env",
    "reward_term": "sim_training.plugins",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(importlib.import_module(_HOMES[name]), name)
    except ModuleNotFoundError as error:
        if needed := how_to_get(error.name):
            error.add_note(f"skitter.{name} needs {needed}")
        raise


def __dir__() -> list[str]:
    return __all__
