"""Researchers' own Python files, which add reward terms and tasks. Only a file that they name is run."""

import ast
import hashlib
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from types import ModuleType

from torch import Tensor

from hal.errors import SkitterError
from sim_training.tasks.catalogue import TASKS
from sim_training.tasks.rewards import TERMS, Outcome, Term
from sim_training.tasks.task import Task

COPIES_FOLDER = "plugins"
"""In a run's folder."""
_OUR_TERMS, _OUR_TASKS = frozenset(TERMS), frozenset(TASKS)


def reward_term(function: Term) -> Term:
    """Makes a function a term that `env.rewards` can weight, under the function's name."""
    name = function.__name__
    if name in _OUR_TERMS:
        raise SkitterError(f"skitter has a reward term {name!r} already; give yours another name")

    @wraps(function)
    def checked(outcome: Outcome) -> Tensor:
        rate, robots = function(outcome), len(outcome.action)
        if not isinstance(rate, Tensor) or rate.shape != (robots,):
            found = f"the shape {tuple(rate.shape)}" if isinstance(rate, Tensor) else type(rate).__name__
            raise SkitterError(f"reward term {name!r} must give a tensor of shape ({robots},), not {found}")
        return rate.float()

    TERMS[name] = checked
    return function


def add_task(name: str, task: Task) -> None:
    if name in _OUR_TASKS:
        raise SkitterError(f"skitter has a task {name!r} already; give yours another name")
    if not isinstance(task, Task):
        raise SkitterError(f"add_task({name!r}, ...) takes an instance of skitter.Task, not {task!r}")
    TASKS[name] = task


@dataclass(frozen=True)
class Plugin:
    name: str
    source: bytes
    digest: str
    """Of its code: comments, layout and line endings do not count."""


def run_plugins(paths: Sequence[Path]) -> list[Plugin]:
    if len({path.name for path in paths}) < len(paths):
        raise SkitterError("--plugin: two files have the same name; rename one")
    return [_run(path) for path in paths]


def _run(path: Path) -> Plugin:
    if path.suffix != ".py":
        raise SkitterError(f"--plugin {path}: give a Python file, whose name ends in .py")
    source = path.read_bytes()
    module = ModuleType(f"skitter_plugin_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # pydantic and dataclasses look their classes' modules up there.
    sys.path.append(str(path.resolve().parent))  # It may import its neighbours, as a script may.
    try:
        tree = ast.parse(source, path)
        exec(compile(tree, path, "exec"), vars(module))
    except SyntaxError as error:
        raise SkitterError(f"{error.filename or path}:{error.lineno}: {error.msg}") from None
    except Exception as error:
        line = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == str(path)][-1]
        kind = "" if isinstance(error, SkitterError) else f"{type(error).__name__}: "
        raise SkitterError(f"{path}:{line}: {kind}{' '.join(str(error).split())}") from None
    return Plugin(path.name, source, hashlib.sha256(ast.unparse(tree).encode()).hexdigest()[:16])


def refuse_other_plugins(used: dict[str, str], given: Sequence[Plugin], folder: Path) -> None:
    """`used` has the digest of each file that the folder's run began with, by name."""
    digests = {plugin.name: plugin.digest for plugin in given}
    for name, digest in used.items():
        copy = folder / COPIES_FOLDER / name
        if name not in digests:
            raise SkitterError(
                f"the run in {folder} uses {name}; name it with --plugin (there is a copy, {copy})"
            )
        if digests[name] != digest:
            raise SkitterError(
                f"{name} has changed since the run in {folder} began; "
                f"use another --out, or carry on with --plugin {copy}"
            )


def keep_copies(plugins: Sequence[Plugin], folder: Path) -> None:
    for plugin in plugins:
        (folder / COPIES_FOLDER).mkdir(exist_ok=True)
        if not (copy := folder / COPIES_FOLDER / plugin.name).exists():
            copy.write_bytes(plugin.source)
