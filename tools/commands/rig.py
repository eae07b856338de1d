"""`skitter rig`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Hardware in the loop: a simulated robot on real OS devices.", no_args_is_help=True)


@app.command()
def serve(
    robot: Annotated[str, typer.Option(help="spiderpi or minipupper2.")] = "spiderpi",
    board: Annotated[
        str | None, typer.Option(help="A SpiderPi's: pi5 (the default), pi4 or pi4-old.")
    ] = None,
    world: Annotated[
        str, typer.Option(help="stand (legs in the air), a course such as flat, or none (no physics).")
    ] = "stand",
    port: Annotated[
        Path | None,
        typer.Option(
            help="A real serial port, or where to put a Mini Pupper's socket. Default: in the folder."
        ),
    ] = None,
    folder: Annotated[
        Path | None, typer.Option(help="For the port and a config file. Default: ~/.local/state/skitter/rig.")
    ] = None,
    faults: Annotated[
        list[str] | None,
        typer.Option("--fault", metavar="KIND:WHERE", help="Such as reversed:JOINT; may be repeated."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Draws the servos' figures and the chips' errors.")] = 0,
) -> None:
    """Present a simulated robot in real time, until Ctrl-C.

    It prints the `skitter run` command that connects to it as to a real robot.

    Example: skitter rig serve --robot minipupper2 --world flat
    """
    from tools.rig.serve import serve_until_signalled

    serve_until_signalled(robot, world, board, port, folder, seed, faults or (), partial(print, flush=True))
