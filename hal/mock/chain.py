"""The servos as parts of the robot: their ids, how they are mounted, and the current that they draw."""

import numpy as np

from hal.description import Robot
from hal.mock.battery import EmulatedBattery
from hal.mock.world import World

STEPS_PER_UPDATE = 7
"""Heat and current are slow. An odd number keeps the samples from locking to the controller's tick."""


class ServoChain:
    """Indexed by the joint that each servo really turns. The attributes plant faults.

    `centre` is each joint's angle at the centre tick, and `stall_current` is in amperes.
    """

    def __init__(
        self,
        robot: Robot,
        world: World,
        battery: EmulatedBattery,
        *,
        centre: list[float],
        radians_per_tick: float,
        stall_current: float,
    ) -> None:
        self._world, self._battery, self._stall_current = world, battery, stall_current
        count = len(robot.servo_ids)
        self.ids = list(robot.servo_ids)
        self.dead: set[int] = set()
        self.centre = centre
        """Add to it for a horn that is mounted off zero."""
        self.radians_per_tick: list[float] = (robot.signs * radians_per_tick).tolist()
        """Negate it to reverse a servo, or scale it."""
        self.trims = [0] * count
        """Ticks that the firmware has stored, and adds to each goal."""
        self.goals: list[int | None] = [None] * count
        """Each servo's last target, in ticks."""
        self.moves_heard = 0
        self._switched_on = [False] * count
        self._steps = 0
        world.body.set_supply(battery.volts)
        world.after_step.append(self._after_step)

    @property
    def holding(self) -> list[bool]:
        return list(self._switched_on)

    def joints_with_id(self, servo: int) -> list[int]:
        return [joint for joint, own in enumerate(self.ids) if own == servo and joint not in self.dead]

    def _turn(self, joint: int, from_centre: int, seconds: float, time: float) -> None:
        angle = self.centre[joint] + (from_centre + self.trims[joint]) * self.radians_per_tick[joint]
        self._world.body.move(joint, angle, seconds, max(time - self._world.time, 0.0))

    def _from_centre(self, joint: int) -> int:
        turned = self._world.joint_angle(joint) - self.centre[joint]
        return round(turned / self.radians_per_tick[joint]) - self.trims[joint]

    def _switch_off(self, joint: int) -> None:
        if self._switched_on[joint]:
            self._world.body.release(joint)
        self._switched_on[joint] = False

    def _after_step(self) -> None:
        self._steps += 1
        if not self._steps % STEPS_PER_UPDATE:
            body = self._world.body
            self._spend(np.square(body.joint_loads()), STEPS_PER_UPDATE * body.step_time)

    def _spend(self, effort: np.ndarray, seconds: float) -> None:
        # The pack supplies the winding's current only for the driven share of each PWM cycle.
        self._battery.draw(self._stall_current * sum(effort.tolist()), seconds)
        self._world.body.set_supply(self._battery.volts)
