"""Whether a described robot can get up from the floor and stay up."""

import math
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from controller.motions import MIN_RAMP_TIME, RAMP_SPEED
from hal import kinematics, rotations
from hal.description import Robot
from sim_training.physics import make_engine
from tools.importing.motors import torques_to_step

_LEAST_HEIGHT = 0.85  # of what rigid legs would give
_MOST_TILT = math.radians(10)
_SETTLING = 0.6  # s


@dataclass(frozen=True)
class Standing:
    engine: str
    height: float
    wanted_height: float
    tilt: float
    load: float
    """Of the hardest-working joint, as a share of its stall torque."""
    on_feet_alone: bool

    @property
    def passed(self) -> bool:
        tall = self.height > _LEAST_HEIGHT * self.wanted_height
        return tall and self.tilt < _MOST_TILT and self.on_feet_alone

    def __str__(self) -> str:
        if not math.isfinite(self.height + self.tilt):
            return f"in {self.engine} it failed: the simulation diverged"
        verdict = (
            "passed"
            if self.passed
            else "failed" + ", with more than its feet down" * (not self.on_feet_alone)
        )
        return (
            f"in {self.engine} it {verdict}: {self.height:.3f} of {self.wanted_height:.3f} m high, tilted "
            f"{math.degrees(self.tilt):.1f} degrees, at {self.load:.2f} of stall torque"
        )


def stand_test(robot: Robot, engine_name: str) -> Standing:
    """It lies limp, rises as the controller would have it, and holds still."""
    stand = robot.pose("stand")
    with closing(make_engine(engine_name, robot, 1)) as engine:
        table, settling = engine.table, round(_SETTLING / engine.step_time)
        engine.reset(np.arange(1), robot.pose("sit"), powered=False)
        engine.step(settling)
        rising = max(float(np.abs(stand - table.angle[0]).max()) / RAMP_SPEED, MIN_RAMP_TIME)
        engine.move(stand, 0.0, rising)
        engine.step(round(rising / engine.step_time) + settling)
        engine.step(settling)
    return Standing(
        engine_name,
        height=float(table.position[0, 2]),
        wanted_height=float(kinematics.body_height(robot, stand)),
        tilt=float(np.arccos(rotations.from_quaternion(table.orientation[0])[2, 2].clip(-1, 1))),
        load=float(np.sqrt(table.load_squared.max())),
        on_feet_alone=not table.trunk_force[0] + table.limb_force[0],
    )


def weakest_joint(robot: Robot) -> tuple[str, float, float]:
    """The joint with the least in hand while half of the feet are up: what it needs, and what it has."""
    needed = torques_to_step(robot, robot.pose("stand"))
    worst = int(np.argmax(needed / [link.stall_torque for link in robot.links]))
    return robot.joint_names[worst], float(needed[worst]), robot.links[worst].stall_torque
