"""Which policy runs, on which inputs and memory, and how it takes over from what came before."""

import math

import numpy as np

from controller.motions import approach
from controller.senses import SIMULATED_INPUTS, Senses
from controller.status import Inference, Refused
from hal.description import Robot
from policies.metadata import MAX_HEADING_ERROR, Command
from policies.policy import Policy, PolicyError

BLEND_SPEED = 1.5
"""rad/s. A blend lasts as long as the farthest joint would need to reach the start pose at this speed."""
MAX_BLEND_TIME = 0.5
COMMAND_ROUNDING = 1e-6
_UNITS = {"vx": "m/s", "vy": "m/s", "yaw_rate": "rad/s"}


class Scheduler:
    """A policy's memory is cleared by `start`, and by nothing else."""

    def __init__(self, robot: Robot, policy: Policy, simulated: bool) -> None:
        self._robot, self._simulated = robot, simulated
        self.select(policy)

    def select(self, policy: Policy) -> None:
        """Make it the policy, or refuse it with the reason and keep the old one."""
        robot = self._robot
        if policy.robot.name != robot.name:
            raise Refused(f"{policy.path}: made for the robot {policy.robot.name!r}, not for {robot.name}")
        if policy.rate_hz not in robot.settings.rates_hz:
            rates = " or ".join(f"{rate:g}" for rate in robot.settings.rates_hz)
            raise Refused(f"{policy.path}: runs at {policy.rate_hz:g} Hz; {robot.name} serves {rates} Hz")
        for name in SIMULATED_INPUTS:
            if name in policy.inputs and not self._simulated:
                raise Refused(f"{policy.path}: reads {name!r}, which only a simulation delivers every tick")
        self.policy = policy
        self.period = 1 / policy.rate_hz
        self.max_step = robot.max_step(policy.rate_hz)
        self.start(policy.start_pose, 0.0)

    def objection(self, command: Command) -> str | None:
        """Why the policy would not follow this command, if it would not."""
        for axis, value in zip(command._fields, command, strict=True):
            low, high = getattr(self.policy.command_limits, axis)
            if low - COMMAND_ROUNDING <= value <= high + COMMAND_ROUNDING:
                continue
            name, unit = self.policy.name, _UNITS[axis]
            if low < high:
                return f"{name} takes {axis} from {low:g} to {high:g} {unit}, not {value:g}"
            if low:
                return f"{name} walks at its own pace: {axis} must be {low:g} {unit}, not {value:g}"
            return f"{name} would ignore {axis}; leave it at 0"
        return None

    def start(self, pose: np.ndarray, yaw: float) -> None:
        """Begin a walk with an empty memory, from these joint targets and along this heading."""
        self._state = self.policy.initial_state()
        self._heading = yaw
        self._blend_from = pose
        distance = float(np.abs(pose - self.policy.start_pose).max())
        self._blend_time = self._blend_left = min(distance / BLEND_SPEED, MAX_BLEND_TIME)
        self._catching_up = distance > 0

    def infer(self, senses: Senses, command: Command) -> Inference:
        """Step the policy. If that fails, its memory stays as it was."""
        roll, pitch, yaw = senses.attitude.tolist()
        error = min(max(math.remainder(yaw - self._heading, math.tau), -MAX_HEADING_ERROR), MAX_HEADING_ERROR)
        self._heading = yaw - error + command.yaw_rate * self.period
        available = {"attitude": (roll, pitch, error), "gyro": senses.gyro, "accel": senses.accel}
        available |= {"command": command, **senses.simulated}
        try:
            sensors = {name: np.array(available[name], np.float32) for name in self.policy.inputs}
            targets, state = self.policy.step(sensors, self._state)
        except Exception as failure:  # onnxruntime's errors share no narrower base class.
            self._catching_up = True
            raise PolicyError(f"the policy {self.policy.name} failed: {failure}".splitlines()[0]) from None
        if not (math.isfinite(sum(targets.tolist())) and np.isfinite(state).all()):
            self._catching_up = True
            raise PolicyError(f"the policy {self.policy.name} gave NaN or infinity")
        inference = Inference(self.policy, sensors, self._state, targets)
        self._state = state
        return inference

    def blend(self, targets: np.ndarray, previous: np.ndarray) -> np.ndarray:
        """Fade from the pose at `start` into the policy's targets, without tripping the step clamp."""
        if not self._catching_up:
            return targets
        self._blend_left = max(self._blend_left - self.period, 0.0)
        if self._blend_left:
            targets = targets + (self._blend_from - targets) * (self._blend_left / self._blend_time)
        reachable = approach(previous, targets, self.max_step)
        self._catching_up = bool(self._blend_left or (reachable != targets).any())
        return reachable
