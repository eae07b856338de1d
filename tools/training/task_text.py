"""Tasks for reading: the list of them, and one's settings as a TOML file."""

import ast
import inspect
from itertools import pairwise
from typing import Any

import tomlkit
from pydantic import BaseModel
from tomlkit.items import Item, Table

from hal.settings import NONE
from sim_training.tasks.catalogue import TASKS, about_task
from sim_training.tasks.rewards import TERMS
from sim_training.tasks.task import Task


def task_list() -> str:
    rows = [("Task", "Robot", "Course", "Steps", "")]
    for name, task in TASKS.items():
        about = about_task(name)
        rows.append((name, task.robot_name or "-", task.course or "-", f"{task.default_steps:,}", about))
    width = max(len(name) for name in TASKS) + 2
    return "\n".join(
        f"{name:<{width}}{robot:<13}{course:<12}{steps:>11}  {_first_line(about)}".rstrip()
        for name, robot, course, steps, about in rows
    )


def settings_file(name: str, task: Task) -> str:
    """Every setting, with what its class says about it."""
    document = tomlkit.document()
    document.add(
        tomlkit.comment(f"For skitter train {name} --settings FILE. Keep only the keys that you change.")
    )
    _fill(document, task, task.model_dump(mode="json", exclude={"robot", "description"}))
    return tomlkit.dumps(document)


def _fill(table: tomlkit.TOMLDocument | Table, model: BaseModel | None, values: dict[str, Any]) -> None:
    notes = _notes(type(model)) if model else {}
    item: Item
    for key, value in sorted(values.items(), key=lambda item: isinstance(item[1], dict)):
        if isinstance(value, dict):
            item = inner = tomlkit.table(is_super_table=False)
            part = getattr(model, key, None)
            if key == "rewards":
                notes |= {key: "Weights. A term with none is not computed."}
                _fill_rewards(inner, value)
            else:
                _fill(inner, part if isinstance(part, BaseModel) else None, value)
        else:
            item = tomlkit.item(NONE if value is None else value)
        _add(table, key, item, notes.get(key, ""))


def _fill_rewards(table: Table, weights: dict[str, float]) -> None:
    for name in weights | TERMS:
        about = _first_line(TERMS[name].__doc__ or "")
        if name in weights:
            _add(table, name, tomlkit.item(weights[name]), about)
        else:
            table.add(tomlkit.comment(f"{name} = 0.0" + f"  # {about}" * bool(about)))


def _add(table: tomlkit.TOMLDocument | Table, key: str, item: Item, note: str) -> None:
    if note:
        item.comment(note).trivia.comment_ws = "  "
    table[key] = item


def _notes(model: type[BaseModel]) -> dict[str, str]:
    """The string under each field. pydantic could collect them, but at a cost to every command's start."""
    notes = {}
    for owner in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        try:
            statements = ast.parse(inspect.getsource(owner)).body[0].body  # type: ignore[attr-defined]
        except OSError, TypeError, IndentationError:  # A class with no file of its own goes without.
            continue
        for pair in pairwise(statements):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    notes[name] = _first_line(text)
    return notes


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0]
