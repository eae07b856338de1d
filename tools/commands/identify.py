"""`skitter identify`."""

from pathlib import Path
from typing import Annotated

import typer

from tools.commands.run import ConfigOption, Hal, HalOption, RobotOption


def identify(
    log: Annotated[
        Path | None, typer.Argument(help="Fit this servo log, and move nothing. Default: make a bench run.")
    ] = None,
    hal: HalOption = Hal.HARDWARE,
    robot: RobotOption = None,
    config: ConfigOption = None,
    policy: Annotated[
        str | None,
        typer.Option(help="Warn if this one asks too much. Default: the robot's, and the shipped ones."),
    ] = None,
    out: Annotated[
        Path, typer.Option(help="The result. The page (.html) and the run's log (.json) go beside it.")
    ] = Path("servos.toml"),
) -> None:
    """Fit the simulator's servo to yours.

    It makes a short run on a stand, and asks before anything moves. `skitter train` and `skitter evaluate`
    take the result as --servos.

    Example: skitter identify --out my-servos.toml
    """
    from controller.config import read_config
    from tools.identify.servo_log import read_log
    from tools.identify.session import check_free, fit_and_tell, policies_to_check, run_on_bench

    settings = read_config(config, robot=robot, policy=policy)
    check_free(out, ".toml", *([] if log else [".json"]))
    recorded = read_log(log) if log else None
    policies = policies_to_check(recorded.robot if recorded else settings.robot, settings)
    fit_and_tell(recorded or run_on_bench(settings, hal.value, out.with_suffix(".json")), out, policies)
