"""Find how a robot should stand and sit, whatever its zeros, axes and limits."""

import numpy as np

from hal import kinematics
from hal.description import Robot

_UPRIGHT_DEPTHS = 0.76, 0.82, 0.7, 0.88, 0.62, 0.54  # of thigh and shin, the best first
_SPRAWLED_DEPTHS = 0.8, 0.7, 0.9, 0.6, 1.0, 0.5  # of the shin
_MOST_LEAN = np.array([0.06, 0.18, 0])  # of an upright leg, outward, as a share of its depth
_WIDTH_SHARE, _WIDTH_FOR_BUMPS = 0.35, 0.05  # Half of a steady stance: a share of the depth, plus metres.
_ROOM = 0.15  # rad that each joint needs either way, to take a step
_REACHED = 0.01  # of a leg's length
_STARTS = np.linspace(-2.5, 2.5, 5)


def stand_pose(robot: Robot) -> np.ndarray:
    lower, upper = robot.lower.reshape(-1, 3), robot.upper.reshape(-1, 3)
    neutral = np.where((lower < -_ROOM) & (upper > _ROOM), 0, (lower + upper) / 2)
    # A hip that turns about the vertical belongs to a leg that sprawls like an insect's.
    sprawled = all(abs(leg[0].axis[2]) > 0.7 for leg in robot.legs)
    bends = np.array([(0, thigh, knee) for thigh in _STARTS for knee in _STARTS])
    starts = robot.confine((neutral + bends[:, None]).reshape(len(bends), -1))
    legs, length = np.arange(len(robot.legs)), kinematics.leg_length(robot)
    for depth in _SPRAWLED_DEPTHS if sprawled else _UPRIGHT_DEPTHS:
        feet = _footholds(robot, neutral.ravel(), sprawled, depth)
        angles = kinematics.reach(robot, feet, starts).reshape(len(starts), -1, 3)
        points = kinematics.leg_points(robot, angles.reshape(len(starts), -1))
        fits = np.linalg.norm(points[:, :, 3] - feet, axis=2) < _REACHED * length
        fits &= (np.minimum(angles - lower, upper - angles) > _ROOM).all(axis=2)
        fits &= points[:, :, 2, 2] > feet[:, 2] + 0.1 * length
        if fits.any(axis=0).all():
            # Knees go up, or backward, if the limits leave a choice.
            knees = (points[:, :, 2] - points[:, :, 1]) @ ((0, 0, 1) if sprawled else (-1, 0, 0)) / length
            cost = np.abs(angles - neutral) @ (10, 0.1, 0.1) - 10 * knees
            return angles[np.where(fits, cost, np.inf).argmin(axis=0), legs].ravel()
    stuck = robot.legs[int(fits.any(axis=0).argmin())]
    raise ValueError(
        f"the limits of {', '.join(link.joint for link in stuck)} leave no pose to stand and step in; "
        "check them, that they are in radians, and that --up is right"
    )


def _footholds(robot: Robot, neutral: np.ndarray, sprawled: bool, depth: float) -> np.ndarray:
    hips, shoulders, knees, feet = kinematics.leg_points(robot, neutral).swapaxes(0, 1)
    turns = kinematics.link_rotations(robot, neutral)[2::3]
    axes = np.array([turn @ leg[2].axis for turn, leg in zip(turns, robot.legs, strict=True)])
    thigh, shin = (np.linalg.norm(np.cross(link, axes), axis=1) for link in (knees - shoulders, feet - knees))
    # The foot stays in the plane in which the knee moves it.
    places = shoulders + axes * ((feet - shoulders) * axes).sum(axis=1, keepdims=True)
    outward = (hips - hips.mean(axis=0)) * (1, 1, 0)
    if sprawled:
        ahead = np.cross(axes, (0, 0, 1))
        ahead *= np.sign(((outward + shoulders - hips) * ahead).sum(axis=1, keepdims=True))
        places, drop = places + ahead * (0.85 * thigh + 0.15 * shin)[:, None], depth * shin.min()
    else:
        drop = depth * (thigh + shin).min()
        # Any wider, and the hips would strain for nothing.
        wanting = _WIDTH_SHARE * drop + _WIDTH_FOR_BUMPS - np.ptp(places[:, 1]) / 2
        lean = np.clip((np.inf, wanting, 0), 0, _MOST_LEAN * drop)
        places = places + outward / np.abs(outward).max(axis=0).clip(min=1e-9) * lean
    radii = np.array([leg[2].radius for leg in robot.legs])
    places[:, 2] = shoulders[:, 2].mean() - drop + radii - radii.mean()
    return places


def sit_pose(robot: Robot, stand: np.ndarray) -> np.ndarray:
    """Straight down from `stand`, until the belly, a knee or a limit is reached."""
    feet, length = kinematics.leg_points(robot, stand)[:, 3], kinematics.leg_length(robot)
    height, pose = float(kinematics.body_height(robot, stand)), stand
    for lift in np.linspace(0, height - robot.trunk.size[2] / 2, 13)[1:]:
        raised = feet + np.array([0, 0, lift])
        lower = kinematics.reach(robot, raised, pose)
        missed = np.abs(kinematics.leg_points(robot, lower)[:, 3] - raised).max()
        if max(missed, kinematics.body_height(robot, lower) - (height - lift)) > _REACHED * length:
            break
        pose = lower
    return pose
