"""The tasks of `skitter train`, by name, with their default settings."""

from hal.errors import SkitterError
from sim_training.tasks.attic import ATTIC
from sim_training.tasks.command_free import COMMAND_FREE
from sim_training.tasks.figure_eight import FIGURE_EIGHT
from sim_training.tasks.gmbc import GMBC_TASKS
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


def find_task(name: str) -> Task:
    if name not in TASKS:
        raise SkitterError(f"unknown task {name!r}; choose from {', '.join(TASKS)}")
    return TASKS[name]
