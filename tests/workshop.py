"""An emulated robot with mistakes of assembly, and an owner who calibrates it, in virtual time."""

import numpy as np

from controller.config import Config
from controller.wiring import connect
from hal.boards import BOARDS
from hal.calibration import load_calibration
from hal.clock import VirtualClock
from hal.description import load_robot
from hal.devices import Quantity
from hal.mock import emulate
from hal.mock.faults import plant
from tools.calibrate.owner import StandIn
from tools.calibrate.session import Session
from tools.doctor.examine import examine_robot

MISTAKES = {
    "spiderpi": (
        "swapped:left_front_femur,right_rear_tibia",
        "reversed:left_middle_femur",
        "horn:right_front_tibia,14",
        "scale:right_middle_femur,1.15",
        "trim:left_rear_coxa,40",
        "imu:0,0,90",
    ),
    "minipupper2": (
        "swapped:left_front_thigh,right_rear_shank",
        "reversed:right_front_thigh",
        "horn:left_rear_shank,14",
        "scale:right_rear_thigh,0.895",
        "trim:left_rear_abduction,25",
        "imu:0,0,90",
    ),
}


class Workshop:
    def __init__(self, folder, board, faults=(), slip=0.0, seed=0):
        self.robot, self.clock, self.said = load_robot(BOARDS[board].robot), VirtualClock(), []
        self.config = Config(robot=self.robot.name, state_folder=folder)
        self.emulation = emulate(self.robot, self.clock, seed=seed, board=board)
        self.servos, self.joint = self.emulation.servos, self.robot.joint_names.index
        for fault in faults:
            plant(self.emulation, fault)
        self.clock.sleep(0.1)
        self.owner = StandIn(self.emulation, self.clock, self.said.append, slip, seed)
        self.session = Session(self.config, self.clock, self.owner, self.emulation)

    @property
    def saved(self):
        return load_calibration(self.session.path, self.robot)

    def connect(self):
        return connect(self.robot, self.config, self.clock, self.emulation, self.saved)

    def doctor(self, **settings):
        """The findings that are not ok, by check."""
        config, rate_hz = self.config.model_copy(update=settings), self.robot.settings.rates_hz[0]
        self.findings = list(
            examine_robot(self.robot, config, self.clock, self.emulation, self.saved, rate_hz)
        )
        troubles = {finding.check: finding for finding in self.findings if finding.verdict != "ok"}
        assert all(finding.fix for finding in troubles.values())
        return troubles

    def worst_error(self):
        """Degrees between what is asked, what the true joints do, and what is read, out to the limits."""
        servos, errors = self.connect().servos, []
        for pose in (self.robot.lower, self.robot.pose("stand"), self.robot.upper):
            servos.move(pose, 0.02)
            self.clock.sleep(0.2)
            readings = servos.read([(joint, Quantity.ANGLE) for joint in range(len(pose))], np.inf)
            errors += [self.emulation.joint_angles() - pose, [value for *_, value in readings] - pose]
        servos.release()
        self.clock.sleep(0.1)
        return np.degrees(np.abs(errors).max())
