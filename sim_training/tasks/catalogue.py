"""The tasks of `skitter train`, by name, with their default settings."""

import sys

from hal.errors import SkitterError
from sim_training.tasks.attic import ATTIC
from sim_training.tasks.command_free import COMMAND_FREE, COMMAND_FREE_SUMMARIES
from sim_training.tasks.figure_eight import FIGURE_EIGHT
from sim_training.tasks.gmbc import GMBC_SUMMARIES, GMBC_TASKS
from sim_training.tasks.joists import JOISTS
from sim_training.tasks.pmtg import PMTG
from sim_training.tasks.task import Task
from sim_training.tasks.tripod import TRIPOD
from sim_training.tasks.walk import WALK

TASKS: dict[str, Task] = {
    "attic": ATTIC,
    "walk": WALK,
    "joists": JOISTS,
    "tripod": TRIPOD,
    "figure-eight": FIGURE_EIGHT,
    "pmtg": PMTG,
    **COMMAND_FREE,
    **GMBC_TASKS,
}
_SUMMARIES = COMMAND_FREE_SUMMARIES | GMBC_SUMMARIES
"""For the tasks that share a class, and so its docstring."""


def find_task(name: str) -> Task:
    if name not in TASKS:
        raise SkitterError(f"unknown task {name!r}; choose from {', '.join(TASKS)}")
    return TASKS[name]


def about_task(name: str) -> str:
    kind = type(find_task(name))
    return _SUMMARIES.get(name) or kind.__doc__ or sys.modules[kind.__module__].__doc__ or ""
