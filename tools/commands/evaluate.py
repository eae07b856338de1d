"""`skitter evaluate` and `skitter demo`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hal.errors import SkitterError
from tools.commands.options import ENGINES, AsJson, Seed, Servos, Trials
from tools.outputs import check_output

if TYPE_CHECKING:
    from policies.policy import Policy
    from tools.evaluation.trial import Conditions


def evaluate(
    policy: Annotated[str, typer.Argument(help="A policy file, or a shipped policy's name.")],
    course: Annotated[str, typer.Option(help="flat, joists-2x4, joists-2x6, joists-2x8 or rough.")],
    engine: Annotated[str, typer.Option(help=f"{ENGINES}.")] = "pybullet",
    trials: Annotated[
        int | None, typer.Option(min=1, help="Default: 20; with --stress, 4 at each of 20 levels.")
    ] = None,
    command: Annotated[
        str | None, typer.Option(metavar="VX,VY,YAW", help="m/s, m/s, rad/s. Default: its top forward speed.")
    ] = None,
    payload: Annotated[float | None, typer.Option(metavar="KG", help="In place of a drawn one.")] = None,
    payload_at: Annotated[
        str | None, typer.Option(metavar="X,Y,Z", help="Of --payload: metres from the middle of the trunk.")
    ] = None,
    board: Annotated[
        str | None, typer.Option(help="To emulate: pi4 (the default), pi4-old or pi5 on a SpiderPi.")
    ] = None,
    spacing: Annotated[float | None, typer.Option(metavar="METRES", help="Between joists' centres.")] = None,
    angle: Annotated[float | None, typer.Option(metavar="DEGREES", help="Turn the joists.")] = None,
    servos: Servos = None,
    seed: Seed = 0,
    stress: Annotated[
        bool,
        typer.Option(
            "--stress",
            help="Find its margins in delay, friction, payload, battery, servo gain and IMU error.",
        ),
    ] = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Of --stress: PNG, SVG or PDF. Default: POLICY-COURSE-stress.png."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a policy on a simulated course.

    It runs through the real controller and drivers.

    Example: skitter evaluate joists --course joists-2x4 --engine mujoco
    """
    from hal.description import Payload
    from hal.settings import validate
    from policies.metadata import Command
    from policies.policy import load_policy
    from tools.evaluation.courses import find_course
    from tools.evaluation.display import describe, evaluate_with_progress
    from tools.evaluation.trial import Conditions
    from tools.identify.servo_file import owners_servos

    if plot and not stress:
        raise SkitterError("--plot goes with --stress")
    if payload_at and payload is None:
        raise SkitterError("--payload-at goes with --payload")
    loaded = load_policy(policy)
    asked = loaded.top_command if command is None else Command(*_three_numbers("--command", command))
    conditions = Conditions(
        find_course(course, spacing, angle),
        asked,
        engine,
        payload,
        board,
        servos=owners_servos(servos, loaded),
    )
    if payload_at:
        placed = {"mass": payload, "position": _three_numbers("--payload-at", payload_at)}
        conditions = replace(conditions, payload=0.0, carried=validate(Payload, placed, "--payload-at"))
    elif (load := loaded.metadata.payload).mass:
        typer.echo(f"It carries {load.mass:g} kg at {load.position}, as it did in training.", err=True)
    if stress:
        _stress(
            loaded, conditions, trials or 4, seed, plot or Path(f"{loaded.name}-{course}-stress.png"), as_json
        )
    else:
        card = evaluate_with_progress(loaded, conditions, trials or 20, seed)
        typer.echo(json.dumps(card.as_json()) if as_json else describe(card))


def _stress(
    policy: Policy, conditions: Conditions, trials: int, seed: int, picture: Path, as_json: bool
) -> None:
    from tools.evaluation.display import progress_bar
    from tools.evaluation.stress import stress
    from tools.evaluation.stress_display import describe, plot

    check_output(picture, ".png", ".svg", ".pdf", option="--plot")
    with progress_bar() as on_progress:
        report = stress(policy, conditions, trials, seed, on_progress)
    typer.echo(json.dumps(report.as_json()) if as_json else describe(report))
    plot(report, picture)
    typer.echo(f"Wrote {picture}.", err=True)


def demo(
    robot: Annotated[
        str | None, typer.Option(help="spiderpi or minipupper2. Default: the policy's, or spiderpi.")
    ] = None,
    policy: Annotated[
        str | None, typer.Option(help="Another policy to watch, such as one for your own robot.")
    ] = None,
    out: Annotated[Path, typer.Option(help="Where to write the animation.")] = Path("demo.gif"),
    view: Annotated[
        bool, typer.Option("--view", help="Also show the first trial live, in a window.")
    ] = False,
    trials: Trials = 4,
    seed: Seed = 0,
) -> None:
    """Watch a policy cross joists or rough ground.

    It runs in PyBullet, through the real controller and drivers.

    Example: skitter demo --robot minipupper2 --view
    """
    check_output(out, ".gif")

    from tools.evaluation.courses import find_course
    from tools.evaluation.demo import choose_demo, show_first_trial
    from tools.evaluation.display import describe, evaluate_with_progress
    from tools.evaluation.trial import Conditions

    shown, course, sight = choose_demo(robot, policy)
    conditions = Conditions(find_course(course), shown.top_command)
    typer.echo(f"Walking a simulated {sight}, and drawing it...", err=True)
    show_first_trial(shown, conditions, seed, out, view)
    typer.echo(describe(evaluate_with_progress(shown, conditions, trials, seed)))
    typer.echo(f"Wrote {out}.")


def _three_numbers(option: str, text: str) -> tuple[float, float, float]:
    try:
        first, second, third = map(float, text.split(","))
    except ValueError:
        raise SkitterError(f"{option} takes three numbers, such as 0.1,0,0; not {text!r}") from None
    return first, second, third
