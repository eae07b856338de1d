"""`skitter bench`."""

import json
from typing import Annotated

import typer

app = typer.Typer(help="Time the product on this machine.", no_args_is_help=True)


@app.command()
def loop(
    policy: Annotated[str | None, typer.Option(help="A shipped policy's name, or a file.")] = None,
    seconds: Annotated[float, typer.Option(min=2, max=3600, help="How long the robot walks.")] = 20.0,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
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
        str, typer.Option(help="spiderpi, on joists, or minipupper2, on rough ground.")
    ] = "spiderpi",
    robots: Annotated[int, typer.Option(min=1, help="How many are simulated at once.")] = 1024,
    seconds: Annotated[float, typer.Option(min=0.01, max=3600, help="For each engine.")] = 4.0,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Time the three engines side by side, in control steps a second.

    Example: skitter bench physics --robots 4096
    """
    from tools.benchmarks.physics import control_steps_per_second

    rates = control_steps_per_second(robot, robots, seconds)
    lines = (
        f"{name:<9}{rate:>12,.0f} control steps a second, {rate / rates['mujoco']:.3g} times mujoco"
        for name, rate in rates.items()
    )
    print(json.dumps(rates) if as_json else "\n".join(lines))
