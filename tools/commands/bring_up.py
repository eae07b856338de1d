"""`skitter doctor` and `skitter calibrate`."""

import json
from typing import Annotated

import typer

from hal.errors import SkitterError
from tools.commands.ctl import Socket
from tools.commands.run import ConfigOption, Hal, HalOption, RobotOption


def doctor(
    hal: HalOption = Hal.HARDWARE,
    robot: RobotOption = None,
    config: ConfigOption = None,
    socket: Socket = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as one JSON object.")] = False,
) -> None:
    """Check the computer, the servos, the IMU and the battery. Nothing moves.

    Each failure names its fix, and makes the exit status 1.

    Example: sudo systemctl stop skitter && skitter doctor
    """
    from controller.config import read_config
    from tools.doctor import findings
    from tools.doctor.examine import examine, stage

    try:
        settings = read_config(config, robot=robot)
    except SkitterError as error:
        found = [findings.failure("config", error, "correct it; docs/hardware.md lists the keys")]
    else:
        found = list(examine(settings, *stage(settings, hal.value), socket))
    print(json.dumps(findings.as_json(found)) if as_json else findings.as_text(found))
    raise typer.Exit(0 if findings.passed(found) else 1)


def calibrate(
    joints: Annotated[
        list[str] | None, typer.Option("--joint", metavar="JOINT", help="Only this joint; may be repeated.")
    ] = None,
    imu: Annotated[bool, typer.Option("--imu", help="Only the IMU's mounting and the gyro's bias.")] = False,
    new_servo: Annotated[
        str | None, typer.Option(metavar="JOINT", help="Give a replacement servo this joint's id.")
    ] = None,
    hal: Annotated[
        Hal,
        typer.Option(help="mock and sim rehearse on an emulated robot that poses itself, and save nothing."),
    ] = Hal.HARDWARE,
    robot: RobotOption = None,
    config: ConfigOption = None,
) -> None:
    """Measure how your robot's joints and IMU are fitted.

    It finds each joint's servo, direction, zero and scale. You pose the limp robot by hand, and it asks
    before anything moves. After Ctrl-C, run it again to carry on.

    Example: skitter calibrate --joint left_front_femur
    """
    from controller.config import read_config
    from tools.calibrate.command import run_calibration

    run_calibration(read_config(config, robot=robot), hal.value, joints or [], imu, new_servo)
