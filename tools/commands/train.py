"""`skitter train`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from hal.errors import SkitterError
from tools.commands.options import ENGINES, Assignments, Servos


def train(
    task: Annotated[str, typer.Argument(help="Such as joists; docs/training.md lists them all.")],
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
    assignments: Assignments = None,
    servos: Servos = None,
    trials: Annotated[int, typer.Option(min=0, help="Trials for the closing scorecard.")] = 20,
) -> None:
    """Train a policy, write OUT/policy.onnx, and score it.

    Example: skitter train joists --minutes 3 --out runs/joists
    """
    if minutes is not None and steps is not None:
        raise SkitterError("give --minutes or --steps, not both")
    if minutes is not None and not 0 < minutes < math.inf:
        raise SkitterError(f"--minutes must be more than 0, not {minutes:g}")

    from policies.policy import Policy
    from sim_training.run import Budget, Run
    from tools.evaluation.courses import find_course
    from tools.evaluation.display import describe, evaluate_with_progress
    from tools.evaluation.trial import Conditions
    from tools.identify.servo_file import as_assignments, owners_servos
    from tools.training import train_with_progress

    fitted = as_assignments(servos, task) if servos else []
    run = Run(out, task, engine, seed, [*fitted, *(assignments or ())], robot=robot)
    budget = Budget(seconds=60 * minutes) if minutes else Budget(steps=steps or run.task.default_steps)
    train_with_progress(run, budget)
    written = run.export()
    typer.echo(f"Wrote {' and '.join(map(str, written))} after {run.steps:,} steps and {run.seconds:.0f} s.")
    if trials and run.task.course:
        policy = Policy(written[0])
        judge = "mujoco" if run.identity["engine"] == "pybullet" else "pybullet"
        conditions = Conditions(
            find_course(run.task.course), policy.top_command, judge, servos=owners_servos(servos, policy)
        )
        typer.echo(describe(evaluate_with_progress(policy, conditions, trials, seed=0)))
