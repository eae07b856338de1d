"""One batched physics interface, and the three engines behind it."""

from importlib import import_module

from hal.description import Robot
from hal.errors import SkitterError
from sim_training.physics.engine import Engine

_ENGINES = {
    "lanes": ("lanes.engine", "LanesEngine"),
    "mujoco": ("mujoco_engine", "MujocoEngine"),
    "pybullet": ("pybullet_engine", "PybulletEngine"),
}
ENGINE_NAMES = tuple(_ENGINES)


def engine_class(name: str) -> type[Engine]:
    """Imports only the engine asked for: each takes a noticeable time."""
    if name not in _ENGINES:
        raise SkitterError(f"unknown engine {name!r}; choose from {', '.join(_ENGINES)}")
    module, attribute = _ENGINES[name]
    return getattr(import_module(f"{__name__}.{module}"), attribute)


def make_engine(name: str, robot: Robot, count: int, step_time: float | None = None) -> Engine:
    return engine_class(name)(robot, count, step_time)
