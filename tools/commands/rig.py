"""`skitter rig`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from hal.errors import SkitterError
from tools.commands.run import ConfigOption, Hal, HalOption, RobotOption
from tools.outputs import check_output

app = typer.Typer(
    help="Serve a simulated robot on real OS devices, or test a robot.\n\nExample: skitter rig test",
    no_args_is_help=True,
)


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


@app.command()
def test(
    hal: HalOption = Hal.HARDWARE,
    robot: RobotOption = None,
    config: ConfigOption = None,
    policy: Annotated[
        str | None, typer.Option(help="To run in the air. Default: the config's, or the installed one.")
    ] = None,
    out: Annotated[Path, typer.Option(help="Where to write the report.")] = Path("rig-test.html"),
    unwatched: Annotated[
        bool,
        typer.Option(
            "--unwatched", help="Skip the checks that need your eye or hand, as a served robot needs."
        ),
    ] = False,
) -> None:
    """Test a robot on a stand, real or served, and write a report.

    It asks before anything moves, and exits with 1 unless every check passes.

    Example: skitter rig test --out first-day.html
    """
    from controller.config import read_config
    from controller.scheduler import Scheduler
    from hal.description import load_robot
    from tools.policy_store import chosen_policy
    from tools.rig.acceptance import AcceptanceTest
    from tools.rig.bench import open_bench
    from tools.rig.owner import terminal

    check_output(out, ".html", ".htm")
    settings = read_config(config, robot=robot, policy=policy)
    described = load_robot(settings.robot)
    loaded = chosen_policy(described, settings)
    Scheduler(described, loaded, simulated=hal is not Hal.HARDWARE)  # Its refusals come before any motion.
    acceptance = AcceptanceTest(loaded, watched=hal is Hal.HARDWARE and not unwatched)
    with terminal() as owner:
        acceptance.run(open_bench(settings, hal.value, owner), out)
        if not acceptance.passed:
            raise SkitterError(f"{acceptance.conclusion}. See {out}")
        owner.say(f"{acceptance.conclusion}. See {out}")
