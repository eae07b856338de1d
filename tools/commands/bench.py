"""`skitter bench`."""

import json
from typing import Annotated

import typer

from hal.errors import SkitterError
from tools.commands.options import AsJson, Assignments

app = typer.Typer(
    help="Time the product on this machine.\n\nExample: skitter bench physics", no_args_is_help=True
)


@app.command()
def loop(
    policy: Annotated[str | None, typer.Option(help="A shipped policy's name, or a file.")] = None,
    seconds: Annotated[float, typer.Option(min=2, max=3600, help="How long the robot walks.")] = 20.0,
    as_json: AsJson = False,
) -> None:
    """Time the control loop on emulated devices, with a console attached and the recorder on.

    Example: skitter bench loop --policy joists
    """
    from tools.benchmarks.loop import describe, time_loop

    typer.echo(f"Rising, walking for {seconds:g} s and sitting, all in real time...", err=True)
    result = time_loop(policy, seconds)
    print(json.dumps(result) if as_json else describe(result))


@app.command()
def physics(
    robot: Annotated[
        str, typer.Option(help="spiderpi, minipupper2, or your own robot's folder.")
    ] = "spiderpi",
    ground: Annotated[
        str | None, typer.Option(help="flat, joists or rough. Default: joists for a SpiderPi, or else rough.")
    ] = None,
    robots: Annotated[int, typer.Option(min=1, help="How many are simulated at once.")] = 1024,
    seconds: Annotated[float, typer.Option(min=0.01, max=3600, help="For each engine.")] = 4.0,
    as_json: AsJson = False,
) -> None:
    """Time the three engines side by side, in control steps a second.

    Example: skitter bench physics --robots 4096
    """
    from tools.benchmarks.physics import control_steps_per_second

    rates = control_steps_per_second(robot, ground, robots, seconds)
    print(json.dumps(rates) if as_json else _against_mujoco(rates))


@app.command()
def train(
    task: Annotated[str, typer.Option(help="The one that both engines train.")] = "joists",
    assignments: Assignments = None,
    seconds: Annotated[float, typer.Option(min=0.01, max=3600, help="For each engine.")] = 10.0,
    each_task: Annotated[
        bool, typer.Option("--each-task", help="Also time every task on lanes, for a fifth as long.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Time training on lanes and on MuJoCo, in control steps a second with learning.

    Example: skitter bench train --each-task
    """
    from tools.benchmarks.learning import time_every_task, time_training
    from tools.benchmarks.suite import table

    timed = {
        engine: time_training(task, engine, assignments or (), seconds) for engine in ("lanes", "mujoco")
    }
    rates = {engine: row["steps_per_second"] for engine, row in timed.items()}
    shares = {engine: row.get("outside_learner", 0.0) for engine, row in timed.items()}
    tasks = time_every_task(seconds / 5) if each_task else []
    if as_json:
        print(json.dumps(rates | {"task": task, "outside_learner": shares, "tasks": tasks}))
        return
    print(_against_mujoco(rates))
    print(f"{task} spends {shares['lanes']:.0%} of its time on lanes outside the learner.")
    if tasks:
        print("\n" + table("On lanes", tasks))


@app.command("all")
def everything(
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PART",
            help="physics, train, tasks, gymnasium, export, evaluate, recordings, start or loop.",
        ),
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=0.01, max=3600, help="For each case that measures a rate.")
    ] = 1.0,
    as_json: AsJson = False,
) -> None:
    """Time every feature, on small and large inputs. It takes some minutes.

    Example: skitter bench all --only recordings --only start
    """
    from tools.benchmarks.suite import SECTIONS, table
    from tools.cores import core_count

    if unknown := set(only or ()) - set(SECTIONS):
        raise SkitterError(f"--only: unknown part {min(unknown)!r}; choose from {', '.join(SECTIONS)}")
    results = {}
    for name in dict.fromkeys(only or SECTIONS):
        results[name] = list(SECTIONS[name](seconds))
        # They show as they come. Beside JSON they are only news of progress.
        typer.echo(table(name, results[name]) + "\n", err=as_json)
    if as_json:
        print(json.dumps({"cores": core_count(), **results}))


def _against_mujoco(rates: dict[str, float]) -> str:
    return "\n".join(
        f"{name:<9}{rate:>12,.0f} control steps a second, {rate / rates['mujoco']:.3g} times mujoco"
        for name, rate in rates.items()
    )
