"""`skitter reproduce`."""

import math
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from hal.errors import SkitterError
from hal.files import require_writable
from tools.commands.options import Assignments


class Thesis(StrEnum):
    """Each names a module of `tools.reproduce`."""

    HEXAPOD = "hexapod"
    QUADRUPED = "quadruped"


def reproduce(
    thesis: Thesis,
    out: Annotated[Path | None, typer.Option(help="The study's folder. Default: runs/THESIS.")] = None,
    budget: Annotated[float, typer.Option(help="As a share of each task's default steps.")] = 1.0,
    minutes: Annotated[float | None, typer.Option(help="For each run, in place of --budget.")] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Runs of each task.")] = 1,
    trials: Annotated[
        int | None, typer.Option(min=1, help="For each policy. Default: hexapod 20, quadruped 200.")
    ] = None,
    assignments: Assignments = None,
) -> None:
    """Train every policy of a thesis, and write one report. The same command carries on after a stop.

    Example: skitter reproduce hexapod --budget 0.25
    """
    for name, value in {"--budget": budget, "--minutes": minutes}.items():
        if value is not None and not 0 < value < math.inf:
            raise SkitterError(f"{name} must be more than 0, not {value:g}")
    require_writable(folder := out or Path("runs") / thesis, "--out")

    from tools.reproduce.study import Study

    trials = trials or (200 if thesis is Thesis.QUADRUPED else 20)
    study = Study(folder, seeds, budget, minutes, trials, assignments or ())
    report = study.folder / "report.html"
    import_module(f"tools.reproduce.{thesis}").reproduce(study, report)
    typer.echo(f"Wrote {report}.")
