"""The tasks of `skitter train`, by name, with their default settings."""

from hal.errors import SkitterError
from sim_training.tasks.joists import JOISTS
from sim_training.tasks.task import Task
from sim_training.tasks.tripod import TRIPOD

TASKS: dict[str, Task] = {"joists": JOISTS, "tripod": TRIPOD}


def find_task(name: str) -> Task:
    if name not in TASKS:
        raise SkitterError(f"unknown task {name!r}; choose from {', '.join(TASKS)}")
    return TASKS[name]
