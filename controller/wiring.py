"""Join the drivers to real ports or to emulated ones."""

from dataclasses import replace

import numpy as np

from controller.config import Config
from hal.boards import BOARDS
from hal.clock import Clock
from hal.description import Robot
from hal.devices import Devices
from hal.linux_ports import LinuxPorts
from hal.mock import Emulation
from hal.pi_host import PiHost


def connect(robot: Robot, config: Config, clock: Clock, emulation: Emulation | None = None) -> Devices:
    """Open the configured board's devices. Nothing is sent to a servo."""
    ports = emulation or LinuxPorts(config.ports.serial, config.ports.i2c)
    host = emulation.host if emulation else PiHost()
    imu_to_body = config.imu.imu_to_body()
    if emulation and imu_to_body is None:
        imu_to_body = np.eye(3)
    try:
        devices = BOARDS[config.board].open(robot, ports, host, clock, config.ports.turnaround_ms / 1000)
    except BaseException:
        ports.close()
        raise
    return replace(devices, imu_to_body=imu_to_body, simulation=emulation)
