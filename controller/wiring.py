"""Join the drivers to real ports or to emulated ones."""

from dataclasses import replace

import numpy as np

from controller.config import Config
from hal.boards import BOARDS, boards_of, choose_board, find_board
from hal.clock import Clock
from hal.description import Robot
from hal.devices import Devices
from hal.linux_ports import LinuxPorts
from hal.mock import Emulation
from hal.pi_host import PiHost


def real_ports(config: Config) -> LinuxPorts:
    return LinuxPorts(config.ports.serial, config.ports.i2c, config.ports.proxy)


def connect(robot: Robot, config: Config, clock: Clock, emulation: Emulation | None = None) -> Devices:
    """Open the devices of the configured board, or of the one that is fitted. No servo is written to."""
    ports, turnaround = emulation or real_ports(config), config.ports.turnaround_ms / 1000
    board = config.board or (emulation.board if emulation else None)
    if board is None and len(boards_of(robot.name)) > 1:
        board = find_board(robot, ports, clock, turnaround)
    board = choose_board(robot.name, board)
    try:
        devices = BOARDS[board].open(
            robot, ports, emulation.host if emulation else PiHost(), clock, turnaround
        )
    except BaseException:
        ports.close()
        raise
    mountings = config.imu.imu_to_body(), devices.imu_to_body, np.eye(3) if emulation else None
    imu_to_body = next((mounting for mounting in mountings if mounting is not None), None)
    return replace(devices, imu_to_body=imu_to_body, simulation=emulation, board=board)
