"""An emulated robot on a stand in virtual time, and an owner who answers from what the true robot does."""

import re

import numpy as np

from controller.config import Config
from controller.wiring import connect
from hal.boards import BOARDS
from hal.clock import VirtualClock
from hal.description import load_robot
from hal.kinematics import leg_points
from hal.mock import emulate
from hal.mock.faults import plant
from tools.rig.bench import Bench
from tools.rig.owner import Stopped

WAYS = {
    "forward": (0, 1),
    "backward": (0, -1),
    "left": (1, 1),
    "right": (1, -1),
    "up": (2, 1),
    "down": (2, -1),
}


class WatchingOwner:
    def __init__(self, emulation, clock):
        self.emulation, self.clock, self.robot = emulation, clock, emulation.robot
        self.leave, self.stop_at = "yes", np.inf
        self.heard_when_asked, self.said, self.seen = None, [], []

    def say(self, text):
        self.said.append(text)
        self.seen = []

    def check(self):
        if any(self.emulation.servos.holding):
            self.seen.append(self.emulation.joint_angles().copy())
        if self.clock.now() > self.stop_at:
            raise Stopped("interrupted")

    def ask(self, question, meanwhile):
        meanwhile()
        if "may it move" in question:
            self.heard_when_asked = self.emulation.servos.moves_heard
            return self.leave
        if "bent alike" in question:
            legs = np.abs(self.emulation.joint_angles()).reshape(-1, 3)
            odd = (np.abs(legs - np.median(legs, axis=0)) > np.radians(6)).ravel()
            return " ".join(np.array(self.robot.joint_names)[odd]) or "none"
        if "Lift the robot's front" in question:
            self.emulation.hand.tilt((0, -0.5, 0), 0.3)
            return ""
        name, way = re.match(r"Did (\w+) first move its foot (.*)\?", question).groups()
        travel = np.array(self.seen) - self.seen[0]
        moment, joint = np.unravel_index(np.abs(travel).argmax(), travel.shape)
        if self.robot.joint_names[joint] != name:
            return "o"
        before, after = leg_points(self.robot, np.array([self.seen[0], self.seen[moment]]))[:, joint // 3, 3]
        ways = [WAYS[part.split()[-1]] for part in way.split(" and ")]
        return "y" if all((after - before)[axis] * sign > 0 for axis, sign in ways) else "n"


def robot_of(board):
    return load_robot(BOARDS[board].robot)


def on_bench(board, *faults, body=None, seed=0):
    robot, clock = robot_of(board), VirtualClock()
    emulation, config = emulate(robot, clock, body, seed, board), Config(robot=robot.name, board=board)
    for fault in faults:
        plant(emulation, fault)
    devices = connect(robot, config, clock, emulation)
    return Bench(robot, devices, clock, config, WatchingOwner(emulation, clock)), emulation
