"""`skitter train` and `skitter tasks`."""

import atexit
import gc
import importlib
import math
from pathlib import Path
from typing import Annotated

import typer

from hal.errors import SkitterError
from hal.files import require_writable
from tools.commands.options import ENGINES, Assignments, Servos

Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin", metavar="FILE.py", help="Run your own file of reward terms or tasks; may be repeated."
    ),
]


def train(
    context: typer.Context,
    task: Annotated[str, typer.Argument(help="Such as joists; skitter tasks lists them all.")],
    out: Annotated[
        Path, typer.Option(help="The run's folder. If it holds a checkpoint, the run carries on.")
    ],
    minutes: Annotated[float | None, typer.Option(help="Learn for this long in all.")] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Learn from this many control steps in all.")
    ] = None,
    engine: Annotated[str | None, typer.Option(help=f"{ENGINES}. A new run takes lanes.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, max=2**63 - 1, help="A new run takes 0.")] = None,
    robot: Annotated[
        str | None, typer.Option(help="For walk: a shipped robot, or a folder from skitter robot import.")
    ] = None,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="POLICY", help="Fine-tune this policy file, or shipped policy."),
    ] = None,
    settings: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Changes to the settings, in TOML; see skitter tasks TASK."),
    ] = None,
    assignments: Assignments = None,
    plugins: Plugins = None,
    servos: Servos = None,
    device: Annotated[str, typer.Option(help="cpu, or cuda for an NVIDIA GPU.")] = "cpu",
    trials: Annotated[int, typer.Option(min=0, help="Trials for the closing scorecard.")] = 20,
) -> None:
    """Train a policy, write OUT/policy.onnx, and score it.

    Example: skitter train joists --minutes 3 --out runs/joists
    """
    if minutes is not None and steps is not None:
        raise SkitterError("give --minutes or --steps, not both")
    if minutes is not None and not 0 < minutes < math.inf:
        raise SkitterError(f"--minutes must be more than 0, not {minutes:g}")

    _import_training()
    from policies.policy import Policy, load_policy
    from sim_training.fine_tuning import Donor
    from sim_training.plugins import run_plugins
    from sim_training.run import Budget, Run
    from sim_training.team import join_team
    from tools.evaluation.courses import find_course
    from tools.evaluation.display import describe, evaluate_with_progress
    from tools.evaluation.trial import Conditions
    from tools.identify.servo_file import as_assignments, owners_servos
    from tools.training.terminal import train_with_progress

    loaded, donor = run_plugins(plugins or ()), Donor(load_policy(start)) if start else None
    fitted = as_assignments(servos, task, robot) if servos else []
    team = context.with_resource(join_team(device))
    if team.leads:
        require_writable(out, "--out")
    run = Run(
        out,
        task,
        engine,
        seed,
        [*fitted, *(assignments or ())],
        robot=robot,
        settings_file=settings,
        plugins=loaded,
        donor=donor,
        team=team,
    )
    course = find_course(run.task.course) if run.task.course else None
    budget = Budget(seconds=60 * minutes) if minutes else Budget(steps=steps or run.task.default_steps)
    train_with_progress(run, budget)
    if not team.leads:
        return
    written = run.export()
    typer.echo(f"Wrote {' and '.join(map(str, written))} after {run.steps:,} steps and {run.seconds:.0f} s.")
    if trials and course:
        policy = Policy(written[0])
        judge = "mujoco" if run.identity["engine"] == "pybullet" else "pybullet"
        conditions = Conditions(course, policy.top_command, judge, servos=owners_servos(servos, policy))
        typer.echo(describe(evaluate_with_progress(policy, conditions, trials, seed=0)))


def tasks(
    task: Annotated[str | None, typer.Argument(help="Print this one's settings.")] = None,
    robot: Annotated[str | None, typer.Option(help="As for train.")] = None,
    assignments: Assignments = None,
    plugins: Plugins = None,
) -> None:
    """List the tasks, or print one's settings.

    The output is a file for train --settings.

    Example: skitter tasks joists > joists.toml
    """
    if task is None and (robot or assignments):
        raise SkitterError("name the task that --robot or --set is for")

    _import_training()
    from hal.description import load_robot
    from hal.settings import override
    from sim_training.plugins import run_plugins
    from sim_training.tasks.catalogue import find_task
    from tools.training.task_text import settings_file, task_list

    run_plugins(plugins or ())
    if task is None:
        typer.echo(task_list())
    else:
        chosen = find_task(task).for_robot(load_robot(robot)) if robot else find_task(task)
        typer.echo(settings_file(task, override(chosen, assignments or ())), nl=False)


def _import_training() -> None:
    """Torch makes many objects that live for ever, which the collector need not search."""
    gc.disable()
    try:
        importlib.import_module("sim_training.run")
        gc.freeze()
        atexit.register(gc.unfreeze)  # Or triton, which comes with torch, reports them all as leaks.
    finally:
        gc.enable()
