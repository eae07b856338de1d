"""`skitter run` and `skitter release`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tools.commands.ctl import Socket


class Hal(StrEnum):
    HARDWARE = "hardware"
    SIM = "sim"
    MOCK = "mock"


HalOption = Annotated[
    Hal, typer.Option(help="Real ports, emulated devices with physics, or emulated devices without.")
]
RobotOption = Annotated[str | None, typer.Option(help="Default: the config's, or spiderpi.")]
ConfigOption = Annotated[
    Path | None, typer.Option(help="A TOML file of settings. Default: the service's, if it is installed.")
]


def run(
    hal: HalOption = Hal.HARDWARE,
    robot: Annotated[
        str | None,
        typer.Option(
            help="Or your own one's folder. Default: the config's, a simulated --policy's, or spiderpi."
        ),
    ] = None,
    config: ConfigOption = None,
    socket: Socket = None,
    policy: Annotated[
        str | None,
        typer.Option(help="A shipped policy's name, or a file. Default: the config's, or the installed one."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Sense and infer, but move no servo.")] = False,
) -> None:
    """Run the controller. The robot stays limp until it is asked to stand.

    Command it with `skitter console` or `skitter ctl`. Ctrl-C sits the robot down and exits.

    Example: skitter run --hal sim
    """
    from controller.config import read_config
    from tools.run import named_robot, run_controller

    named = named_robot(robot, policy, policy_chooses=hal is not Hal.HARDWARE and config is None)
    own = named if named and named.description else None
    settings = read_config(config, robot=named.name if named and not own else None, policy=policy)
    run_controller(settings, hal.value, socket, dry_run, own)


def release(hal: HalOption = Hal.HARDWARE, robot: RobotOption = None, config: ConfigOption = None) -> None:
    """Put down a robot whose controller has died.

    Servos that report that they are holding are lowered and go limp. Otherwise nothing moves.

    Example: skitter release --config /etc/skitter/config.toml
    """
    from tools.run import release_servos

    print(release_servos(config, robot, hal.value))
