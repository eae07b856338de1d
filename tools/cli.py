"""The `skitter` command."""

import sys
from typing import Annotated

import typer

from hal.errors import SkitterError
from hal.extras import how_to_get
from tools.commands import (
    bench,
    bring_up,
    ctl,
    evaluate,
    identify,
    policy,
    recordings,
    reproduce,
    rig,
    robot,
    run,
    train,
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"skitter {version('skitter')}")
        raise typer.Exit


@app.callback()
def _skitter(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Train walking policies for cheap legged robots, and run them safely.

    Example: skitter demo
    """


app.command()(evaluate.demo)
app.command()(train.train)
app.command()(train.tasks)
app.command()(evaluate.evaluate)
app.command()(reproduce.reproduce)
app.command()(bring_up.doctor)
app.command()(bring_up.calibrate)
app.add_typer(robot.app, name="robot")
app.add_typer(policy.app, name="policy")
app.command()(run.run)
app.command()(run.release)
app.command()(ctl.console)
app.add_typer(ctl.app, name="ctl")
app.command()(ctl.gamepad)
app.command()(recordings.report)
app.command()(recordings.replay)
app.command()(identify.identify)
app.add_typer(rig.app, name="rig")
app.add_typer(bench.app, name="bench")


def main() -> None:
    try:
        app()
    except SkitterError as error:
        sys.exit(f"skitter: {error}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"skitter: {error.filename}: {error.strerror}")
    except ModuleNotFoundError as error:
        if not (needed := how_to_get(error.name)):
            raise
        sys.exit(f"skitter: this command needs {needed}")
