"""The tasks of `skitter train`, by name."""

from hal.errors import SkitterError
from sim_training.tasks.joists import Joists
from sim_training.tasks.task import Task
from sim_training.tasks.tripod import Tripod

TASKS: dict[str, type[Task]] = {"joists": Joists, "tripod": Tripod}


def task_class(name: str) -> type[Task]:
    if name not in TASKS:
        raise SkitterError(f"unknown task {name!r}; choose from {', '.join(TASKS)}")
    return TASKS[name]
