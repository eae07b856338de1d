"""Join the drivers to real ports or to emulated ones."""

from dataclasses import replace

import numpy as np

from controller.config import Config
from hal.boards import BOARDS, boards_of, choose_board, find_board, no_drivers
from hal.calibrated_servos import calibrated
from hal.calibration import Calibration, load_calibration
from hal.clock import Clock
from hal.description import Robot
from hal.devices import Devices
from hal.linux_ports import LinuxPorts
from hal.mock import Emulation
from hal.mock.emulation import GenericEmulation
from hal.pi_host import PiHost


def real_ports(config: Config) -> LinuxPorts:
    return LinuxPorts(config.ports.serial, config.ports.i2c, config.ports.proxy)


def connect(
    robot: Robot,
    config: Config,
    clock: Clock,
    emulation: Emulation | None = None,
    calibration: Calibration | None = None,
) -> Devices:
    """Open the devices of the configured board, or of the one that is fitted. No servo is written to.

    Unless `calibration` is given, real ports get the saved one and emulated ports none.
    """
    if isinstance(emulation, GenericEmulation):
        return emulation.devices()
    if robot.description:
        raise no_drivers(robot.name)
    if calibration is None:
        calibration = (
            Calibration.blank(robot) if emulation else load_calibration(config.calibration_file, robot)
        )
    ports, turnaround = emulation or real_ports(config), config.ports.turnaround_ms / 1000
    board = config.board or (emulation.board if emulation else None)
    if board is None and len(boards_of(robot.name)) > 1:
        board = find_board(robot, ports, clock, turnaround)
    board = choose_board(robot.name, board)
    host = emulation.host if emulation else PiHost()
    try:
        devices = BOARDS[board].open(calibration.rewired(robot), ports, host, clock, turnaround)
        servos = calibrated(devices.servos, robot, calibration)
    except BaseException:
        ports.close()
        raise
    devices = replace(devices, servos=servos, simulation=emulation, board=board)
    if imu := calibration.imu:
        return replace(devices, imu_to_body=imu.imu_to_body(), gyro_bias=np.radians(imu.gyro_bias_degrees))
    mountings = config.imu.imu_to_body(), devices.imu_to_body, np.eye(3) if emulation else None
    return replace(devices, imu_to_body=next((each for each in mountings if each is not None), None))
