"""Named views of a batch of robots."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sim_training.physics import rows

_CACHE_LINE = 16  # float32 values; also the widest SIMD block


class Table:
    """Every attribute is a live float32 view with the robot as its first axis. Write with `view[...] =`.

    Underneath, each quantity is one contiguous row, which is what SIMD and torch both read fastest.
    """

    def __init__(self, count: int, joints: int, store: Callable[[np.ndarray], Any] = np.asarray) -> None:
        """`store` may take the zeroed array elsewhere, such as to a GPU; the views are then of its result."""
        self.padded: np.ndarray = store(_aligned_rows(rows.FIRST_JOINT + joints * rows.PER_JOINT, count))
        self.values = values = self.padded[:, :count]

        def vector(row: int, size: int = 3) -> np.ndarray:
            return values[row : row + size].T

        def per_joint(row: int) -> np.ndarray:
            return values[rows.FIRST_JOINT + row :: rows.PER_JOINT].T

        # The world. A change takes effect at the robot's next `Engine.reset`; `supply` at once.
        self.friction = values[rows.FRICTION]
        self.stiffness = values[rows.STIFFNESS]
        """Of contacts, as a share of the robot's standard. Only `lanes` has spring contacts."""
        self.damping = values[rows.DAMPING]
        """Seconds that those springs take to recover, beyond their own hundredth. More means less bounce."""
        self.payload = values[rows.PAYLOAD]
        """kg, at the trunk's centre of mass."""
        self.mass_shift = vector(rows.MASS_SHIFT)
        """Of the trunk's centre of mass, in the body frame."""
        self.link_mass = per_joint(rows.LINK_MASS)
        """As a share of the description's."""
        self.thigh_stretch = values[rows.THIGH_STRETCH]
        self.supply = values[rows.SUPPLY]
        """Battery voltage over the servos' rated voltage."""
        self.regulated = values[rows.REGULATED]
        """1 if its servos keep their speed under any load up to the stall torque, and give way beyond it.

        Only `lanes` reads it: PyBullet's motors always do, and MuJoCo's never.
        """
        self.roughness = values[rows.ROUGHNESS]
        """The height of the rough ground's highest plateaus. Zero for a level floor."""
        self.rough_seed = values[rows.ROUGH_SEED]
        self.joist_normal = vector(rows.JOIST_NORMAL, 2)
        """The horizontal unit vector that crosses the joists squarely."""
        self.joist_first = values[rows.JOIST_FIRST]
        """From the origin to the first joist's centre line, along the normal. They go on for ever."""
        self.joist_spacing = values[rows.JOIST_SPACING]
        self.joist_width = values[rows.JOIST_WIDTH]
        self.joist_height = values[rows.JOIST_HEIGHT]
        """Zero for a bare floor."""

        # The servos; `hal.description.ServoFigures` explains each.
        self.torque_share = values[rows.TORQUE_SHARE]
        self.speed_share = values[rows.SPEED_SHARE]
        self.strength = per_joint(rows.STRENGTH)
        """Each servo's own share of that torque."""
        self.gain = values[rows.GAIN]
        self.rotor_inertia = values[rows.ROTOR_INERTIA]
        self.dry_friction = values[rows.DRY_FRICTION]
        self.backlash = values[rows.BACKLASH]
        self.delay = values[rows.SERVO_DELAY]
        self.ramp_from_measured = values[rows.RAMP_FROM_MEASURED]
        self.trim = per_joint(rows.TRIM)
        """The joint's true angle minus the servo's own reading."""

        # The state. After a change, call `Engine.place`.
        self.position = vector(rows.POSITION)
        self.orientation = vector(rows.ORIENTATION, 4)
        """Body to world: w, x, y, z."""
        self.velocity = vector(rows.VELOCITY)
        """In the world frame."""
        self.spin = vector(rows.SPIN)
        """In the body frame."""
        self.angle = per_joint(rows.ANGLE)
        """On the servo's side of a linkage, as are all joint vectors."""
        self.speed = per_joint(rows.SPEED)

        # The move that each servo is following, and the one that it will hear in `wait` seconds.
        self.set_point = per_joint(rows.SET_POINT)
        self.goal = per_joint(rows.GOAL)
        self.ramp_left = per_joint(rows.RAMP_LEFT)
        self.powered = per_joint(rows.POWERED)
        self.wait = per_joint(rows.WAIT)
        self.next_goal = per_joint(rows.NEXT_GOAL)
        self.next_ramp = per_joint(rows.NEXT_RAMP)

        # Readings: means over the last `Engine.step`.
        self.load = per_joint(rows.LOAD)
        """Drive minus back-EMF, over the rated stall torque."""
        self.load_squared = per_joint(rows.LOAD_SQUARED)
        self.foot_force = per_joint(rows.FOOT_FORCE).reshape(count, -1, 3)
        """On each leg's last link, in the world frame."""
        self.limb_force = values[rows.LIMB_FORCE]
        """The size of the force on the legs' other links."""
        self.trunk_force = values[rows.TRUNK_FORCE]
        self.airborne = values[rows.AIRBORNE]
        """The share of the time with nothing touching."""
        self.foot_position = per_joint(rows.FOOT_POSITION).reshape(count, -1, 3)
        """In the world frame; filled in by `Engine.locate_feet`."""


def _aligned_rows(height: int, count: int) -> np.ndarray:
    # An odd number of cache lines to a row, or one robot's rows would all compete for one cache set.
    width = (-(-count // _CACHE_LINE) | 1) * _CACHE_LINE
    spare = np.zeros(height * width + _CACHE_LINE, np.float32)
    start = -spare.ctypes.data // spare.itemsize % _CACHE_LINE
    return spare[start : start + height * width].reshape(height, width)
