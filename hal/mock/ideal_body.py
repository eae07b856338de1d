"""A body without physics: each joint follows its ramp exactly, and the trunk stays where it is put."""

import numpy as np

from hal import rotations
from hal.description import Robot
from hal.kinematics import body_height

GRAVITY = 9.81
LOAD_PER_RADIAN = 8.0
"""Share of the stall torque, for each radian by which an obstacle keeps a joint from its set point."""
WEIGHT_LOAD = 0.01
"""What a joint that is switched on carries of the robot's weight."""


class IdealBody:
    """It starts in the `sit` pose. Tests tilt it, pose it and put obstacles in its joints' way."""

    def __init__(self, robot: Robot) -> None:
        self.step_time = robot.settings.physics_step
        self._robot = robot
        self._time = 0.0
        # Each ramp is its start time, end time, first angle and last angle. A limp joint's is flat.
        self._ramps = [(0.0, 0.0, angle, angle) for angle in robot.pose("sit").tolist()]
        self._weight = np.zeros(len(self._ramps))
        self._obstacles: dict[int, tuple[float, float]] = {}
        self._gyro, self._accel = np.zeros(3), np.array([0, 0, GRAVITY])
        self._attitude = np.eye(3)
        self._turning_steps = 0

    def step(self) -> None:
        self._time += self.step_time
        if self._turning_steps:
            self._turning_steps -= 1
            speed = np.linalg.norm(self._gyro)
            turn = rotations.turn(self._gyro / speed, speed * self.step_time)
            self._attitude = self._attitude @ rotations.from_quaternion(turn)
            self._accel = GRAVITY * self._attitude[2]
            if not self._turning_steps:
                self._gyro = np.zeros(3)

    def move(self, joint: int, angle: float, duration: float, delay: float) -> None:
        start = self._time + delay
        self._ramps[joint] = (start, start + duration, self._set_point(joint, start), angle)
        self._weight[joint] = WEIGHT_LOAD

    def release(self, joint: int) -> None:
        self.place(joint, self._angle(joint))
        self._weight[joint] = 0

    def set_supply(self, volts: float) -> None:
        """Its joints are as strong at any voltage."""

    def joint_angles(self) -> np.ndarray:
        return np.array([self._angle(joint) for joint in range(len(self._ramps))])

    def joint_loads(self) -> np.ndarray:
        loads = self._weight.copy()
        for joint in self._obstacles:
            error = self._set_point(joint, self._time) - self._angle(joint)
            loads[joint] = min(max(loads[joint] + LOAD_PER_RADIAN * error, -1), 1)
        return loads

    def inertial(self) -> tuple[np.ndarray, np.ndarray]:
        return self._gyro, self._accel

    def heights(self) -> np.ndarray:
        return np.full(81, -body_height(self._robot, self.joint_angles()))

    def place(self, joint: int, angle: float) -> None:
        """Turn a limp joint by hand."""
        self._ramps[joint] = (0.0, 0.0, angle, angle)

    def obstruct(self, joint: int, lower: float = -np.inf, upper: float = np.inf) -> None:
        """From now on the joint cannot leave this span."""
        self._obstacles[joint] = (lower, upper)

    def turn(self, rate: tuple[float, float, float], seconds: float) -> None:
        """Turn the trunk at this angular velocity, in its own frame."""
        self._gyro = np.array(rate, float)
        self._turning_steps = round(seconds / self.step_time) + 1

    def _set_point(self, joint: int, time: float) -> float:
        start, end, first, last = self._ramps[joint]
        if time >= end:
            return last
        return first if time <= start else first + (last - first) * (time - start) / (end - start)

    def _angle(self, joint: int) -> float:
        angle = self._set_point(joint, self._time)
        if joint in self._obstacles:
            lower, upper = self._obstacles[joint]
            return min(max(angle, lower), upper)
        return angle
